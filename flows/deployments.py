"""Deploys a project to a Prefect server: python flows/deployments.py PROJECT [--dask ADDRESS]

`refresh` is started by hand and may spend money. `rederive` runs every night on stored replies alone, so that new
decisions and thresholds reach the release. A worker on the project's host runs both:

    prefect worker start --pool benchrefresh
"""

import argparse
from contextlib import suppress
from pathlib import Path

from prefect import flow, get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists

import benchrefresh


@flow
def refresh(folder: str, dask_address: str | None = None) -> dict[str, int]:
    return dict(benchrefresh.run(folder, dask_address=dask_address).counts)


@flow
def rederive(folder: str) -> dict[str, int]:
    return dict(benchrefresh.run(folder, stored_only=True).counts)


def deploy(folder: Path, pool: str, cron: str, dask_address: str | None) -> None:
    name = benchrefresh.status(folder).name
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(WorkPoolCreate(name=pool, type="process"))
    here = Path(__file__).resolve()
    for function, parameters, schedule in (("refresh", {"dask_address": dask_address}, None), ("rederive", {}, cron)):
        flow.from_source(str(here.parent), f"{here.name}:{function}").deploy(
            name,
            work_pool_name=pool,
            cron=schedule,
            parameters={"folder": str(folder.resolve()), **parameters},
            concurrency_limit=1,
            print_next_steps=False,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path, help="the folder that holds params.yaml")
    parser.add_argument("--pool", default="benchrefresh", help="the work pool, made if it is missing")
    parser.add_argument("--cron", default="0 3 * * *", help="when to re-derive, in UTC")
    parser.add_argument("--dask", metavar="ADDRESS", help="the Dask scheduler that `refresh` makes its calls on")
    arguments = parser.parse_args()
    try:
        deploy(arguments.project, arguments.pool, arguments.cron, arguments.dask)
    except benchrefresh.BenchrefreshError as error:
        parser.error(str(error))
