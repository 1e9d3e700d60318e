"""Apache Spark with Delta Lake, on loopback."""

import fcntl
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pyspark
from pyspark.sql import SparkSession

DELTA = ["io.delta:delta-spark_2.13:4.0.1", "io.delta:delta-storage:4.0.1"]
JARS = Path(sys.prefix, "share", "delta-jars")
TWO_EXECUTORS = "local-cluster[2,1,1024]"
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
FOR_SMALL_TABLES = {
    "spark.driver.extraJavaOptions": QUICK_START,
    "spark.executor.extraJavaOptions": QUICK_START,
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.databricks.delta.snapshotPartitions": "1",
}


def class_path(artifacts):
    """Fetched once through Maven, so that its mirrors and proxies apply."""
    jars = [JARS / "{1}-{2}.jar".format(*artifact.split(":")) for artifact in artifacts]
    JARS.mkdir(parents=True, exist_ok=True)
    # Another worker may be halfway through the same download.
    with (JARS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for artifact, jar in zip(artifacts, jars, strict=True):
            if not jar.exists():
                copy = ["dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={JARS}"]
                subprocess.run(["mvn", "--quiet", "--batch-mode", *copy], check=True)
    return ":".join(map(str, jars))


def home_in(folder):
    """Executors keep their work in Spark's home, which should not be the installed package."""
    home = folder / "home"
    home.mkdir()
    for name in ["bin", "jars", "python"]:
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    (home / "RELEASE").touch()
    return home


@contextmanager
def started(folder, master="local[1]", settings=FOR_SMALL_TABLES, artifacts=()):
    jars = class_path([*DELTA, *artifacts])
    common = {
        "spark.driver.extraClassPath": jars,
        "spark.executor.extraClassPath": jars,
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.session.timeZone": "UTC",
    }
    variables = {
        "SPARK_HOME": str(home_in(folder)),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    with mock.patch.dict(os.environ, variables):
        session = SparkSession.builder.master(master).config(map=common | settings).getOrCreate()
    gateway = session.sparkContext._gateway
    try:
        yield session
    finally:
        session.stop()
        gateway.shutdown()
        gateway.proc.kill()
        gateway.proc.wait()
        # PySpark would otherwise start its next context in the JVM that has just ended.
        pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None
