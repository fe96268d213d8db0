"""An S3-compatible server on loopback."""

import os
import socket
import sys
import uuid
from contextlib import suppress

import boto3

from deploy.local.servers import HOST, Server


class S3(Server):
    def __init__(self, folder):
        super().__init__(folder, 0)
        # With keys and an endpoint, and no files or metadata service to ask, a client goes nowhere else.
        self.env = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": HOST,
            "no_proxy": HOST,
        }

    def new_store(self, monkeypatch):
        """Points this process and its children at the server, and returns a URL in a new bucket."""
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_")):
                monkeypatch.delenv(name)
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        bucket = uuid.uuid4().hex
        boto3.client("s3").create_bucket(Bucket=bucket)
        return f"s3://{bucket}/modstream"

    def _command(self):
        return [sys.executable, "-m", "moto.server", "--host", HOST, "--port", str(self.port)]

    def _answers(self):
        with suppress(OSError), socket.create_connection((HOST, self.port), 1):
            return True
        return False
