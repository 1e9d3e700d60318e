"""Apache Spark with Delta Lake, as a judge of what lakefeed writes."""

import os
import subprocess
import sys
from pathlib import Path

DELTA_VERSION = "4.0.1"
ARTIFACTS = ["io.delta:delta-spark_2.13", "io.delta:delta-storage"]
JARS = Path(sys.prefix, "share", "delta-jars")


def jars():
    """Fetched once through Maven, so that its mirrors and proxies apply."""
    for artifact in ARTIFACTS:
        jar = JARS / f"{artifact.split(':')[1]}-{DELTA_VERSION}.jar"
        if not jar.exists():
            options = [f"-Dartifact={artifact}:{DELTA_VERSION}", f"-DoutputDirectory={JARS}"]
            subprocess.run(
                ["mvn", "--quiet", "--batch-mode", "dependency:copy", *options], check=True
            )
        yield str(jar)


def start(folder):
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.extraClassPath": ":".join(jars()),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": str(folder),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.codegen.wholeStage": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
