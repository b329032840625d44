# As written, this refreshes a small sample with local models: no key, no server.
# Only `sources` and `panel` are required. A stage that is left out is skipped.
name: sample-refresh
seed: 0

sources:
  - path: data/source/sample.jsonl
  # - {dataset: cais/mmlu, config: all, revision: c30699e8356da336a370243923dbaf21066bb9fe}

expand:                                  # writes distractors
  model: hf/HuggingFaceTB/SmolLM2-1.7B-Instruct    # or openai/gpt-6.2-sol
  options: 10
  attempts: 1                            # more fill more items, at minutes each on a CPU

verify:                                  # rejects distractors that might be right
  model: hf/google/flan-t5-large         # or gemini/gemini-3.8-flash

panel: v1                                # panels/v1.yaml
