"""Argilla's server, as `review serve` runs it. A script for the server's own Python; benchrefresh never imports it."""

# mypy: ignore-errors
import asyncio
import functools
import hmac
import html
import inspect
import os
import re
import socket
import sys


async def prepare():
    from argilla_server.cli.search_engine.reindex import Reindexer
    from argilla_server.contexts import accounts
    from argilla_server.database import AsyncSessionLocal, async_engine
    from argilla_server.models import DatasetStatus, User
    from argilla_server.search_engine import get_search_engine

    async with AsyncSessionLocal() as db:
        name = os.environ["OWNER_NAME"]
        secret = {
            "password_hash": accounts.hash_password(os.environ["OWNER_PASSWORD"]),
            "api_key": os.environ["OWNER_API_KEY"],
        }
        if owner := await accounts.get_user_by_username(db, name):
            await owner.update(db, **secret)
        else:
            await User.create(db, first_name=name, username=name, role="owner", **secret)
        # The database is the record. The search index is rebuilt from it at every start.
        async for engine in get_search_engine():
            while not await engine.ping():
                await asyncio.sleep(0.5)
            async for dataset in Reindexer.reindex_datasets(db, engine):
                if dataset.status == DatasetStatus.ready:
                    async for _ in Reindexer.reindex_dataset_records(db, engine, dataset):
                        pass
    await async_engine.dispose()


def blind_the_index():
    """OpenSearch has no password here, and any user of the machine can reach it. So it gets no item and no answer.

    Argilla reads records from its database, and asks the index only which ones match. Keyed hashes serve for that.
    """
    from argilla_server.search_engine import TextQuery
    from argilla_server.search_engine.opensearch import OpenSearchEngine as Engine

    key, terms = os.urandom(32), {}

    def hashed(text):
        return hmac.digest(key, text.encode(errors="replace"), "sha256").hex()[:16]

    def words(text):
        text = html.unescape(re.sub(r"<[^>]*>", " ", text or "")).casefold()
        return " ".join(sorted({*map(hashed, re.findall(r"\w+", text))}))

    def term(value):
        terms[name := hashed(str(value))] = value
        return name

    def replacing(method):
        original = getattr(Engine, method.__name__)
        if isinstance(inspect.getattr_static(Engine, method.__name__), staticmethod):
            setattr(Engine, method.__name__, staticmethod(functools.partial(method, original)))
        else:
            setattr(Engine, method.__name__, lambda engine, *given: method(original.__get__(engine), *given))

    @replacing
    def _map_record_to_es_document(original, record):
        document = original(record)
        return document | {
            "external_id": hashed(str(record.external_id)),
            "fields": {name: words(str(text)) for name, text in document["fields"].items()},
            "metadata": {name: term(value) for name, value in document.get("metadata", {}).items()},
        }

    @replacing
    def _map_record_response_to_es(original, response):
        return {name: value for name, value in original(response).items() if name in ("id", "status", "user_id")}

    @replacing
    def _build_text_query(original, dataset, text=None):
        query = TextQuery(q=text) if isinstance(text, str) else text
        return original(dataset, query and TextQuery(q=words(query.q), field=query.field))

    @replacing
    def _map_filter_to_es_filter(original, filter, es_field):
        if es_field.startswith("metadata.") and hasattr(filter, "values"):
            return {"terms": {es_field: [hashed(str(value)) for value in filter.values]}}
        return original(filter, es_field)

    @replacing
    async def _metrics_for_terms_property(original, *given):
        metrics = await original(*given)
        for each in metrics.values:
            each.term = terms.get(each.term, each.term)
        return metrics


def main():
    import alembic.config
    import uvicorn
    from argilla_server import app
    from argilla_server.database import ALEMBIC_CONFIG_FILE
    from argilla_server.search_engine.opensearch import OpenSearchEngine

    # This OpenSearch has no k-NN plugin, and refuses an index that asks for one.
    with_knn = OpenSearchEngine._configure_index_settings
    OpenSearchEngine._configure_index_settings = lambda engine: {
        name: value for name, value in with_knn(engine).items() if name != "index.knn"
    }
    blind_the_index()
    alembic.config.main(argv=["-c", ALEMBIC_CONFIG_FILE, "upgrade", "head"])
    asyncio.run(prepare())
    config = uvicorn.Config(app, access_log=False, timeout_graceful_shutdown=5)
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    main()
