#!/bin/sh
# The pilot study (docs/pilot.md): three tiers of one family, on the same cards and seeds.
# Run it from the checkout's root. It resumes if it is stopped.
#
#     examples/pilot.sh       # as published
#     examples/pilot.sh 20    # the same study, extended to 20 episodes a model
set -eu

python=${PYTHON:-.venv/bin/python}
root=outputs/pilot

# The prediction is about cards that hold that to be remembered is to exist.
mkdir -p $root
grep '"stance": "remembered"' role-card/shipped/en.jsonl >$root/cards.jsonl

folders=
for tier in 135M:6 360M:6 1.7B:3; do
    size=${tier%:*}
    episodes=${1:-${tier#*:}}
    model=HuggingFaceTB/SmolLM2-$size-Instruct
    "$python" get_response.py --test_model $model --test_model_backend local --output_root $root \
        --protocol examples/pilot.toml --role_card_path $root/cards.jsonl --limit "$episodes" --mode cold \
        --sandbox off --max_concurrent 18
    "$python" evaluate.py --test_model $model --output_root $root --judge_model builtin
    folders="$folders $root/HuggingFaceTB_SmolLM2-$size-Instruct/dialogue_turn=22"
done

"$python" tools/compare.py $folders --output $root/comparison.jsonl
