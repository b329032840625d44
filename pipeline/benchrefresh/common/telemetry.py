"""Keeps the libraries that benchrefresh uses from sending usage reports, and local calls from going to a proxy."""

import os

SWITCHES = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "ITERATIVE_DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def switch_off() -> None:
    """Must run before those libraries are imported, since some read the environment only then."""
    for name, value in SWITCHES.items():
        os.environ.setdefault(name, value)


def bypass_proxy_on_loopback() -> None:
    for name in ("NO_PROXY", "no_proxy"):
        hosts = (os.environ.get(name) or os.environ.get(name.swapcase(), "")).split(",")
        if "*" not in hosts:
            os.environ[name] = ",".join(dict.fromkeys(filter(None, [*hosts, "127.0.0.1", "localhost"])))
