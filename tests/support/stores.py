"""Object stores of our own on loopback, each with a client that is not lakefeed's."""

import json
import os
import socket
import subprocess
import sys
import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

from support.servers import free_port, wait_until

CLOUD_VARIABLES = ("AWS_", "AZUR", "GOOGLE_", "GCE_", "IDENTITY_", "MSI_", "STORAGE_EMULATOR_")
DIRECT = build_opener(ProxyHandler({}))


def isolate_from_clouds():
    """Leaves no credential chain a real login to find, or a metadata service to ask."""
    for name in list(os.environ):
        if name.startswith(CLOUD_VARIABLES) or name == "SERVICE_ACCOUNT":
            del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AZURE_TOKEN_CREDENTIALS="EnvironmentCredential",
        CLOUDSDK_CONFIG=os.devnull,
        NO_GCE_CHECK="true",
    )


def flags(options):
    return [f"--storage-option={name}={value}" for name, value in options.items()]


class Store:
    """`options` are spelled as environment variables, and serve as either."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        program, *arguments = self.command()
        path = Path(sys.executable).with_name(program)
        assert path.exists(), f"{program} is not installed; `make test` installs it"
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [path, *map(str, arguments)],
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder), **self.server_env},
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(self.listens)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def server_env(self):
        return {}

    def listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @property
    def options(self):
        return self.options_at(self.endpoint)

    def new_bucket(self):
        name = f"b{uuid.uuid4().hex[:12]}"
        self.create(name)
        return name


class Minio(Store):
    scheme = "s3"
    key_id = "test-user"
    secret = "test-only-s3-secret"

    def command(self):
        return ["minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}", "data"]

    @property
    def server_env(self):
        return {
            "MINIO_ROOT_USER": self.key_id,
            "MINIO_ROOT_PASSWORD": self.secret,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }

    def listens(self):
        """It accepts connections before it can serve them."""
        with suppress(OSError):
            return super().listens() and bool(DIRECT.open(f"{self.endpoint}/minio/health/cluster"))
        return False

    def address_at(self, endpoint):
        return {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"}

    def options_at(self, endpoint):
        keys = {"AWS_ACCESS_KEY_ID": self.key_id, "AWS_SECRET_ACCESS_KEY": self.secret}
        return self.address_at(endpoint) | keys

    def connect(self, service):
        import boto3

        keys = {"aws_access_key_id": self.key_id, "aws_secret_access_key": self.secret}
        return boto3.client(service, "us-east-1", endpoint_url=self.endpoint, **keys)

    @cached_property
    def client(self):
        return self.connect("s3")

    @cached_property
    def sts(self):
        return self.connect("sts")

    def temporary_keys(self, *actions):
        allowed = {"Effect": "Allow", "Action": actions or "s3:*", "Resource": "arn:aws:s3:::*"}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
        role = {"RoleArn": "arn:aws:iam::123456789012:role/test", "RoleSessionName": "test"}
        return self.sts.assume_role(Policy=policy, **role)["Credentials"]

    def create(self, bucket):
        self.client.create_bucket(Bucket=bucket)

    def keys(self, bucket):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    def get(self, bucket, key):
        return self.client.get_object(Bucket=bucket, Key=key)["Body"].read()

    def put(self, bucket, key, content):
        self.client.put_object(Bucket=bucket, Key=key, Body=content)

    def delete(self, bucket, key):
        self.client.delete_object(Bucket=bucket, Key=key)


class Azurite(Store):
    scheme = "az"
    account = "devstoreaccount1"
    # The key that every Azurite has.
    secret = (
        "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
    )

    def command(self):
        switches = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
        return ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", self.port, "-s", *switches]

    def address_at(self, endpoint):
        return {
            "AZURE_STORAGE_ACCOUNT_NAME": self.account,
            "AZURE_STORAGE_ENDPOINT": f"{endpoint}/{self.account}",
            "AZURE_ALLOW_HTTP": "true",
        }

    def options_at(self, endpoint):
        return self.address_at(endpoint) | {"AZURE_STORAGE_ACCOUNT_KEY": self.secret}

    @cached_property
    def client(self):
        from azure.storage.blob import BlobServiceClient

        key = {"account_name": self.account, "account_key": self.secret}
        return BlobServiceClient(f"{self.endpoint}/{self.account}", key)

    def sas(self, permission="rwdlac"):
        from azure.storage.blob import generate_account_sas

        expiry = datetime.now(UTC) + timedelta(days=1)
        return generate_account_sas(self.account, self.secret, "sco", permission, expiry)

    def create(self, bucket):
        self.client.create_container(bucket)

    def keys(self, bucket):
        return [blob.name for blob in self.client.get_container_client(bucket).list_blobs()]

    def get(self, bucket, key):
        return self.client.get_blob_client(bucket, key).download_blob().readall()

    def put(self, bucket, key, content):
        self.client.get_blob_client(bucket, key).upload_blob(content, overwrite=True)

    def delete(self, bucket, key):
        self.client.get_blob_client(bucket, key).delete_blob()


class FakeGcs(Store):
    scheme = "gs"

    def command(self):
        address = ["-scheme", "http", "-host", "127.0.0.1", "-port", self.port]
        return ["fake-gcs-server", "-backend", "memory", "-log-level", "error", *address]

    def address_at(self, endpoint):
        return {"GOOGLE_BASE_URL": endpoint}

    def options_at(self, endpoint):
        return self.address_at(endpoint) | {"GOOGLE_BEARER_TOKEN": "test-only-gcs-token"}

    def call(self, method, path, body=None, kind="application/octet-stream"):
        request = Request(self.endpoint + path, body, {"Content-Type": kind}, method=method)
        with DIRECT.open(request) as reply:
            return reply.read()

    def create(self, bucket):
        self.call(
            "POST", "/storage/v1/b", json.dumps({"name": bucket}).encode(), "application/json"
        )

    def keys(self, bucket):
        listing = json.loads(self.call("GET", f"/storage/v1/b/{bucket}/o"))
        return [item["name"] for item in listing.get("items", [])]

    def get(self, bucket, key):
        return self.call("GET", f"/storage/v1/b/{bucket}/o/{quote(key, '')}?alt=media")

    def put(self, bucket, key, content):
        query = f"uploadType=media&name={quote(key, '')}"
        self.call("POST", f"/upload/storage/v1/b/{bucket}/o?{query}", content)

    def delete(self, bucket, key):
        self.call("DELETE", f"/storage/v1/b/{bucket}/o/{quote(key, '')}")


class Place:
    """The folder of one table, in a bucket of its own."""

    def __init__(self, store, scratch, folder="lake/t"):
        self.store = store
        self.scratch = scratch
        self.bucket = store.new_bucket()
        self.prefix = f"{folder}/"
        self.url = f"{store.scheme}://{self.bucket}/{folder}"

    def names(self, start=""):
        keys = self.store.keys(self.bucket)
        return [
            key.removeprefix(self.prefix) for key in keys if key.startswith(self.prefix + start)
        ]

    def get(self, name):
        return self.store.get(self.bucket, self.prefix + name)

    def put(self, name, content):
        self.store.put(self.bucket, self.prefix + name, content)

    def delete(self, name):
        self.store.delete(self.bucket, self.prefix + name)

    def upload(self, folder):
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(str(path.relative_to(folder)), path.read_bytes())

    def download(self):
        """A copy on local disk, for judges that are not to know the store."""
        copy = self.scratch / uuid.uuid4().hex
        for name in self.names():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(self.get(name))
        return copy
