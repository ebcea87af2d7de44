"""AWS on loopback: moto for its services, and its own signers to compare tokens with."""

import base64
import json
import subprocess
import sys
import urllib.parse
from collections.abc import Mapping
from pathlib import Path

from walpost_lab.cache import cache_directory, cached, fetch
from walpost_lab.ports import HOST, free_port
from walpost_lab.process import Process, Server
from walpost_lab.web import request

REGION = "eu-west-1"
_PACKAGES = ["moto[server]==5.2.7", "botocore==1.45.11", "aws-msk-iam-sasl-signer-python==1.0.2"]

_SIGN = """
import datetime, sys
from unittest import mock
import botocore.session
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

region, time, *rds = sys.argv[1:]
now = datetime.datetime.strptime(time, "%Y%m%dT%H%M%SZ")
with mock.patch("botocore.auth.get_current_datetime", return_value=now):
    if rds:
        client = botocore.session.get_session().create_client("rds", region)
        print(client.generate_db_auth_token(*rds))
    else:
        print(MSKAuthTokenProvider.generate_auth_token(region)[0])
"""


def environment(endpoint: str = f"http://{HOST}:1", **variables: str) -> dict[str, str]:
    """Has no identity but `variables`, whatever this machine has, and reaches only `endpoint`."""
    unset = ["ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "WEB_IDENTITY_TOKEN_FILE"]
    unset += ["PROFILE", "CONTAINER_CREDENTIALS_FULL_URI", "CONTAINER_CREDENTIALS_RELATIVE_URI"]
    urls = ["ENDPOINT_URL", "ENDPOINT_URL_STS", "ENDPOINT_URL_SECRETS_MANAGER"]
    fixed = {"EC2_METADATA_DISABLED": "true", "REGION": REGION}
    fixed |= dict.fromkeys(["CONFIG_FILE", "SHARED_CREDENTIALS_FILE"], "/dev/null")
    every = dict.fromkeys(unset, "") | dict.fromkeys(urls, endpoint) | fixed | variables
    return {f"AWS_{name}": value for name, value in every.items()}


def _programs() -> Path:
    venv = cache_directory() / "aws"

    def install() -> None:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        fetch(
            f"moto and AWS's signers, into {venv}", [str(venv / "bin/pip"), "install", *_PACKAGES]
        )

    return cached(venv, install) / "bin"


def msk_url(token: str) -> str:
    """What an MSK token encodes, less the name of its maker."""
    return base64.urlsafe_b64decode(token + "==").decode().partition("&User-Agent=")[0]


def signed_query(url: str) -> dict[str, str]:
    return dict(urllib.parse.parse_qsl(url.partition("?")[2]))


def official_token(url: str, keys: Mapping[str, str], *rds: str) -> str:
    """What AWS's signer makes at the time of `url`: for MSK, or RDS at a host, port and user."""
    command = [str(_programs() / "python"), "-c", _SIGN, REGION, signed_query(url)["X-Amz-Date"]]
    env = {name: value for name, value in environment(**keys).items() if value}
    return subprocess.check_output([*command, *rds], env=env, text=True).strip()


class Moto(Server):
    """Secrets Manager and STS. It checks no signature."""

    def __init__(self) -> None:
        super().__init__("moto")
        self._port = free_port()
        self.url = f"http://{HOST}:{self._port}"
        self._process: Process | None = None

    def start(self) -> None:
        command: list[str | Path] = [_programs() / "moto_server", "-H", HOST, "-p", str(self._port)]
        env = environment(self.url, PROFILE="default", CONFIG_FILE=str(self.directory / "config"))
        (self.directory / "config").write_text("[default]\n")
        self._process = Process(command, self.directory / "moto.log", env=env)
        self._process.wait_for_log("Running on", timeout=240)

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    def put(self, name: str, values: Mapping[str, str]) -> None:
        body = {"Name": name, "SecretId": name, "SecretString": json.dumps(values)}
        login = (
            f"AWS4-HMAC-SHA256 Credential=AKIDFAKE/20260101/{REGION}/secretsmanager/aws4_request"
        )
        for action in ("CreateSecret", "PutSecretValue"):
            headers = {"Authorization": login, "X-Amz-Target": f"secretsmanager.{action}"}
            headers["Content-Type"] = "application/x-amz-json-1.1"
            reply = request(self.url + "/", "POST", body, headers)
        assert reply.status == 200, reply.text
