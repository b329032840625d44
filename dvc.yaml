# The same stages as `benchrefresh run`. `benchrefresh update-dvc` brings this file up to date.
stages:
  ingest:
    cmd: benchrefresh stage ingest
    deps:
      - data/source
      - record/versions.jsonl
      - review/decisions.jsonl
    params:
      - params.yaml:
    outs:
      - data/work/ingest
  lint:
    cmd: benchrefresh stage lint
    deps:
      - data/work/ingest
      - review/decisions.jsonl
    outs:
      - data/work/lint
  carry:
    cmd: benchrefresh stage carry
    deps:
      - data/work/ingest
      - data/work/lint
      - record/versions.jsonl
      - review/decisions.jsonl
    params:
      - params.yaml:
    outs:
      - data/work/carry
  harvest:
    cmd: benchrefresh stage harvest
    deps:
      - data/work/ingest
      - data/work/lint
      - data/work/carry
      - data/answers
      - protocols
      - record/versions.jsonl
    params:
      - params.yaml:
      - panels/${panel}.yaml:
    outs:
      - data/work/harvest
  expand:
    cmd: benchrefresh stage expand
    deps:
      - data/work/ingest
      - data/work/lint
      - data/work/carry
      - data/work/harvest
      - prompts
    params:
      - params.yaml:
    outs:
      - data/work/expand
  verify:
    cmd: benchrefresh stage verify
    deps:
      - data/work/ingest
      - data/work/lint
      - data/work/carry
      - data/work/harvest
      - data/work/expand
      - prompts
    params:
      - params.yaml:
    outs:
      - data/work/verify
  decide:
    cmd: benchrefresh stage decide
    deps:
      - data/work/ingest
      - data/work/lint
      - data/work/verify
      - review/decisions.jsonl
      - prompts
    params:
      - params.yaml:
    outs:
      - data/work/decide
  shortcuts:
    cmd: benchrefresh stage shortcuts
    deps:
      - data/work/ingest
      - data/work/verify
      - data/work/decide
      - prompts
    params:
      - params.yaml:
    outs:
      - data/work/shortcuts
  vote:
    cmd: benchrefresh stage vote
    deps:
      - data/work/ingest
      - data/work/decide
      - data/answers
      - protocols
      - record/versions.jsonl
    params:
      - panels/${panel}.yaml:
    outs:
      - data/work/vote
  audit:
    cmd: benchrefresh stage audit
    deps:
      - data/work/ingest
      - data/work/lint
      - data/work/carry
      - data/work/harvest
      - data/work/expand
      - data/work/verify
      - data/work/decide
      - data/work/vote
      - review/decisions.jsonl
      - record/versions.jsonl
    params:
      - params.yaml:
    outs:
      - data/work/audit
  observe:
    cmd: benchrefresh stage observe
    deps:
      - data/work/ingest
      - data/work/decide
      - data/work/vote
      - data/answers
      - protocols
      - record/versions.jsonl
    params:
      - panels/${panel}.yaml:
    outs:
      - data/work/observe
  select:
    cmd: benchrefresh stage select
    deps:
      - data/work/ingest
      - data/work/lint
      - data/work/carry
      - data/work/harvest
      - data/work/expand
      - data/work/verify
      - data/work/decide
      - data/work/vote
      - data/work/audit
      - data/work/observe
      - data/work/shortcuts
      - record/versions.jsonl
    params:
      - params.yaml:
      - panels/${panel}.yaml:
    outs:
      - data/work/select
  queue:
    cmd: benchrefresh stage queue
    deps:
      - data/work/ingest
      - data/work/lint
      - data/work/decide
      - data/work/vote
      - data/work/audit
      - data/work/select
    params:
      - params.yaml:
    outs:
      - data/work/queue
      - review/queue.csv:
          persist: true
  validate:
    cmd: benchrefresh stage validate
    deps:
      - data/work/ingest
      - data/work/shortcuts
      - data/work/select
      - data/work/queue
    params:
      - params.yaml:
    outs:
      - data/work/validate
  examples:
    cmd: benchrefresh stage examples
    deps:
      - data/work/ingest
      - prompts
      - record/versions.jsonl
    params:
      - params.yaml:
    outs:
      - data/work/examples
  release:
    cmd: benchrefresh stage release
    deps:
      - data/work/ingest
      - data/work/lint
      - data/work/carry
      - data/work/harvest
      - data/work/expand
      - data/work/verify
      - data/work/decide
      - data/work/shortcuts
      - data/work/vote
      - data/work/audit
      - data/work/observe
      - data/work/select
      - data/work/queue
      - data/work/validate
      - data/work/examples
      - data/source
      - record/versions.jsonl
      - review/decisions.jsonl
      - data/answers
      - protocols
      - prompts
      - record/sides.jsonl
    params:
      - params.yaml:
      - panels/${panel}.yaml:
    outs:
      - data/work/release
      - data/release:
          persist: true
    metrics:
      - metrics.json:
          cache: false
          persist: true
