# This file gets published: never put a key or token in it.
sees: expanded            # or `original`: the source's options, as in MMLU-Pro's filter
max_correct: 1            # an item is hard if at most this many members get it right
protocol: mmlu-original   # hosted models need `chat`
members:
  # The sample has no dev split to take shots from.
  - {name: flan-t5-base, model: hf/google/flan-t5-base, shots: 0}
  - {name: flan-t5-large, model: hf/google/flan-t5-large, shots: 0}
  - {name: smollm2-1.7b, model: hf/HuggingFaceTB/SmolLM2-1.7B-Instruct, shots: 0}
  # - {model: openai/my-model, base_url: "http://127.0.0.1:8000/v1", protocol: chat}
  # - {answers: data/answers/helm}
