import math
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import peft
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from polyprompt.core.errors import UserError
from polyprompt.core.files import read_json, write_json
from polyprompt.engines import packed_weights
from polyprompt.engines.network import load_network
from polyprompt.engines.transformers_engine import TransformersEngine
from polyprompt.models.checkpoint import ADAPTER_FILES, open_adapter
from polyprompt.models.describe import model_class
from polyprompt.models.tokenizer import PromptTokenizer
from polyprompt.study.experiments import Lora, Training
from polyprompt.study.models import Model
from polyprompt.training import snapshots, trainer
from polyprompt.training.cached import resolve_targets, train_adapter
from polyprompt.training.encode import Example, Pair, encode
from polyprompt.training.frozen_layers import speed_up_frozen_layers
from small_vocabularies import train_sentencepiece
from tiny_models import CHAT_TEMPLATE, END_OF_TURN, EOS, PAD, SHAPES, ask, checkpoint_of, complete

pytestmark = pytest.mark.slow

MODEL = Model(path="m")
EXAMPLES = [Example(f"e{n}", ask(f"Say {'la' * n}"), "do" * (n % 3 + 1)) for n in range(7)]
# Three steps an epoch, of which the last is short.
LORA = Lora(batch_size=3, epochs=2, learning_rate=0.01)


def train(checkpoint, cache, examples=EXAMPLES, lora=LORA, model=MODEL, job="first"):
    return train_adapter(model, checkpoint, examples, lora, cache, 1, {"job": job})


def changed(**changes):
    return LORA.model_copy(update=changes)


def outcome(trained):
    return trained.losses, [(trained.folder / name).read_bytes() for name in ADAPTER_FILES]


def pair_of(checkpoint, question, answer, **options):
    return encode(Model(path="m", **options), checkpoint, [Example("e", ask(question), answer)])[0][0]


def train_in_subprocess(checkpoint, cache, before="", after=""):
    script = (
        f"import pickle, sys\nfrom polyprompt.training.cached import train_adapter\n{before}\n"
        f"trained = train_adapter(*pickle.load(sys.stdin.buffer))\n{after}"
    )
    arguments = pickle.dumps((MODEL, checkpoint, EXAMPLES, LORA, cache, 1, {"job": "other"}))
    return subprocess.run([sys.executable, "-c", script], input=arguments, capture_output=True, check=False)


def reference_loss(network, pairs):
    """transformers' own loss, on one unpadded example at a time."""
    total = 0
    for prompt, answer in pairs:
        apart = network.config.is_encoder_decoder
        inputs, labels = (prompt, answer) if apart else (prompt + answer, [-100] * len(prompt) + answer)
        ids, labels = (torch.tensor([row], device=network.device) for row in (inputs, labels))
        with torch.no_grad():
            total += network(input_ids=ids, labels=labels).loss.item() * len(answer)
    return total / sum(len(pair.answer) for pair in pairs)


@pytest.fixture(autouse=True)
def on_the_cpu(request, monkeypatch):
    """Only there is training exactly repeatable."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def unbroken(tiny, tmp_path):
    return train(tiny("llama"), tmp_path / "unbroken")


def test_the_end_token_is_trained_even_where_it_is_the_padding_id():
    batch = trainer.collate([Pair([5, 6], [7, 0]), Pair([5, 6, 7], [8, 9, 0])], None)
    assert batch["input_ids"][0].tolist() == [5, 6, 7, 0, 0, 0]
    assert batch["labels"][0].tolist() == [-100, -100, 7, 0, -100, -100]
    assert batch["attention_mask"][0].tolist() == [1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("template", "ending", "text", "end"),
    [
        ("", "English:", " Hello", EOS),
        ("", "English: ", "Hello", EOS),
        (None, "English:", " Hello", END_OF_TURN),
        (
            CHAT_TEMPLATE.replace(": ", ":\n\n").replace("assistant:", "assistant:\n\n"),
            "",
            "Hello",
            END_OF_TURN,
        ),
        (CHAT_TEMPLATE.replace(": ", ":") + "{{ eos_token }}", "", "Hello", END_OF_TURN),
        (CHAT_TEMPLATE.replace("<|end|>", "\n"), "", " Hello", EOS),
    ],
    ids=["bare", "trailing-space", "chat", "line-ends", "no-gap", "no-end-of-turn"],
)
def test_only_the_answer_and_its_end_follow_the_prompt_of_inference(tiny, template, ending, text, end):
    question = f"English: Hi\nGerman: Hallo\n{ending}"
    pair = pair_of(tiny("llama"), question, "Hello", chat_template=template)
    tokenizer = PromptTokenizer(Model(path="m", chat_template=template), tiny("llama"))
    labels = trainer.collate([pair], None)["labels"][0]
    assert pair.prompt == list(tokenizer.render([ask(question)])[0].token_ids)
    assert (tokenizer.output_text.decode(labels[labels != -100].tolist()[:-1]), labels[-1]) == (text, end)


def test_an_answer_that_spells_a_control_token_stays_text(tiny):
    answer = pair_of(tiny("llama"), "Q", "<s>a</s><|end|>").answer
    assert min(answer[:-1]) > END_OF_TURN
    assert PromptTokenizer(MODEL, tiny("llama")).output_text.decode(answer[:-1]) == " <s>a</s><|end|>"


@pytest.mark.parametrize(("opening", "gap"), [("", " "), ("\nassistant\n", ""), (" [/INST]", " ")])
def test_sentencepiece_adds_no_space_of_its_own_before_an_answer(tmp_path, opening, gap):
    options = {"byte_fallback": True, "normalization_rule_name": "identity", "vocab_size": 460}
    pieces = train_sentencepiece(tmp_path / "tokenizer.model", **options)
    write_json(tmp_path / "config.json", {"model_type": "llama", "vocab_size": 512, **SHAPES["llama"]})
    write_json(
        tmp_path / "tokenizer_config.json", {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}
    )
    turns = f"{{{{ bos_token ~ messages[0].content }}}}{opening}{{{{ '' }}}}"
    turns += f"{{% if messages[1] %}}{gap}{{{{ messages[1].content ~ eos_token }}}}{{% endif %}}"
    checkpoint = checkpoint_of(tmp_path, tmp_path / "described")
    pair = pair_of(checkpoint, "Haus:", "The old house", chat_template=opening and turns)
    assert pieces.decode(pair.prompt + pair.answer) == f"Haus:{opening}{gap}The old house"
    assert pair.answer[-1] == 2
    whole = pieces.encode(f"Haus:{opening}{gap}The old house")
    assert pair.answer[:-1] == whole[1 - len(pair.answer) :]


def test_an_overlong_example_stops_is_left_out_or_is_kept_whole(tiny):
    examples = [Example("fits", ask("x" * 9), "abcd"), Example("long", ask("x" * 30), "abcd")]

    def encoded(overlong, context=16, architecture="llama"):
        model = Model(path="m", context=context, overlong=overlong, chat_template="")
        pairs, counts = encode(model, tiny(architecture), examples)
        return [pair.length for pair in pairs], counts["overlong"], counts["skipped"]

    assert encoded("skip") == ([16], 1, 1)
    assert encoded("run") == ([16, 37], 1, 0)
    assert encoded("stop", 31, "t5") == ([15, 36], 0, 0)
    with pytest.raises(UserError, match=r"1 of 2 .* Example long has 37 tokens"):
        encoded("stop")
    with pytest.raises(UserError, match="all 2 are longer than 15 tokens"):
        encoded("skip", 15)


@pytest.mark.parametrize(
    ("architecture", "targets"),
    [("qwen2", "q_proj v_proj"), ("mt5", "q v"), ("phi3", "qkv_proj"), ("bloom", "query_key_value")],
)
def test_the_default_targets_are_query_and_value(tiny, architecture, targets):
    assert resolve_targets(tiny(architecture), ()) == tuple(targets.split())


def test_every_target_must_match(tiny, tmp_path):
    for wrong in ("c_attn", "proj"):
        with pytest.raises(UserError, match=f"target '{wrong}' matches no module"):
            train(tiny("qwen2"), tmp_path, lora=changed(targets=("q_proj", wrong)))
    assert not any(tmp_path.iterdir())
    trained = train(tiny("qwen2"), tmp_path, lora=changed(targets=("q_proj", "k_proj", "v_proj")))
    assert len({name.split(".lora_")[0] for name in load_file(trained.folder / ADAPTER_FILES[1])}) == 6


@pytest.mark.parametrize(
    ("architecture", "changes"), [("llama", {}), ("bloom", {}), ("t5", {"dropout_rate": 0})]
)
def test_the_loss_is_the_mean_over_answer_tokens_whatever_the_split(
    tiny, tmp_path, monkeypatch, architecture, changes
):
    checkpoint, lora = tiny(architecture, **changes), changed(batch_size=7, dropout=0.0, learning_rate=1e-4)
    pairs = encode(MODEL, checkpoint, EXAMPLES)[0]
    assert len(trainer.split(pairs)) == 1
    whole = train(checkpoint, tmp_path / "whole", lora=lora)
    monkeypatch.setattr(trainer, "_MICRO_BATCH_TOKENS", 64)
    assert len(trainer.split(pairs)) > 2
    parts = train(checkpoint, tmp_path / "parts", lora=lora)
    assert whole.losses[0] == (
        1,
        pytest.approx(reference_loss(load_network(checkpoint, "float32", 1), pairs), 1e-4),
    )
    assert dict(parts.losses) == pytest.approx(dict(whole.losses), 1e-3)


@pytest.mark.parametrize("architecture", SHAPES)
@pytest.mark.parametrize("every_layer", [False, True])
@pytest.mark.filterwarnings("ignore::UserWarning:peft")
def test_gradients_equal_those_of_transformers_own_loss(tiny, architecture, every_layer):
    checkpoint = tiny(architecture)
    targets = checkpoint.linear_modules if every_layer else resolve_targets(checkpoint, ())
    config = peft.LoraConfig(target_modules=list(targets), init_lora_weights=False)
    network = load_network(checkpoint, "float32", 1)
    start = network.generation_config.decoder_start_token_id if checkpoint.encoder_decoder else None
    batch = trainer.collate(encode(MODEL, checkpoint, EXAMPLES)[0], start)
    adapted = peft.get_peft_model(network, config).eval()
    trained = [one for one in adapted.parameters() if one.requires_grad]

    def gradients(loss):
        return torch.cat([one.flatten() for one in torch.autograd.grad(loss, trained)])

    expected = gradients(adapted(**batch).loss)
    speed_up_frozen_layers(network)
    ours = gradients(trainer.summed_loss(adapted, batch) / (batch["labels"] != trainer.IGNORED).sum())
    assert (ours - expected).abs().max() < 1e-3 * expected.abs().max()


def test_training_on_a_cpu_goes_through_onednn(tiny, tmp_path):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        train(tiny("llama"), tmp_path, lora=changed(batch_size=7, epochs=1))
    is_used = any(event.name == "_FrozenLinearBackward" for event in profile.events())
    assert is_used == packed_weights.suits_onednn(torch.ones(1))


def test_training_equals_a_plain_loop_with_a_cosine_schedule(tiny, tmp_path):
    checkpoint, lora = tiny("llama"), changed(batch_size=7, dropout=0.0, epochs=4)
    trained = train(checkpoint, tmp_path, lora=lora)
    config = peft.LoraConfig(r=8, lora_alpha=32, target_modules=["q_proj", "v_proj"])
    network = model_class(False).from_pretrained(checkpoint.weights)
    torch.manual_seed(trainer._seed(lora.seed))
    network = peft.get_peft_model(network, config)
    batch = trainer.collate(encode(MODEL, checkpoint, EXAMPLES)[0], None)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0)
    for step in range(4):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 + math.cos(math.pi * step / 4)) / 2
        value = network(**batch).loss
        assert trained.losses[step] == (step + 1, pytest.approx(value.item(), 1e-4))
        value.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()


def test_a_bfloat16_model_gets_a_float32_adapter(tiny, tmp_path):
    trained = train(tiny("llama"), tmp_path, model=Model(path="m", dtype="bfloat16"))
    assert {tensor.dtype for tensor in load_file(trained.folder / ADAPTER_FILES[1]).values()} == {
        torch.float32
    }


def test_a_diverged_run_leaves_no_adapter(tiny, tmp_path):
    with pytest.raises(UserError, match="diverged at step"):
        train(tiny("llama"), tmp_path, lora=changed(alpha=1e40))
    assert not list(tmp_path.rglob(ADAPTER_FILES[1]))


def test_the_adapter_is_portable(tiny, unbroken):
    config = read_json(unbroken.folder / ADAPTER_FILES[0])
    assert (config["base_model_name_or_path"], config["target_modules"]) == ("llama", ["q_proj", "v_proj"])
    assert "/" not in (unbroken.folder / ADAPTER_FILES[0]).read_text()
    assert open_adapter(unbroken.folder, tiny("llama")).rank == 8
    assert [step for step, _ in unbroken.losses] == [1, 2, 3, 4, 5, 6]


def test_a_rerun_loads_no_torch_and_names_the_job_that_trained(tiny, tmp_path, unbroken):
    report = "print('torch' in sys.modules, trained.details['origin'], trained.losses)"
    process = train_in_subprocess(tiny("llama"), tmp_path / "unbroken", after=report)
    assert process.stdout.decode().strip() == f"False {{'job': 'first'}} {unbroken.losses}", process.stderr


def test_only_what_changes_the_weights_trains_again(tiny, tmp_path, unbroken):
    checkpoint, cache = tiny("llama"), tmp_path / "unbroken"
    renamed = [Example(f"new-{old.id}", old.query, old.answer) for old in EXAMPLES]
    same = Training(**changed(targets=("v_proj", "q_proj")).model_dump(), size=7)
    assert train(checkpoint, cache, renamed, same).details["cached"]
    others = [
        train(checkpoint, cache, lora=changed(seed=43)),
        train(checkpoint, cache, [*EXAMPLES[:-1], Example("e6", EXAMPLES[-1].query, "re")]),
        train(checkpoint, cache, model=Model(path="m", chat_template="")),
        train(checkpoint, cache, model=Model(path="m", dtype="bfloat16")),
        train(tiny("llama", seed=1), cache),
    ]
    assert len({outcome(trained)[1][1] for trained in (unbroken, *others)}) == 6


def test_an_adapter_that_lost_a_file_is_trained_again(tiny, tmp_path, unbroken):
    expected = outcome(unbroken)
    (unbroken.folder / ADAPTER_FILES[1]).unlink()
    assert outcome(train(tiny("llama"), tmp_path / "unbroken")) == expected


KILL_WHILE_SAVING_STEP_5 = """
import os, signal, zipfile
from polyprompt.training import snapshots
snapshots._SECONDS_BETWEEN_SNAPSHOTS = 0
write = zipfile.ZipFile.write
def write_then_die(archive, file, name):
    write(archive, file, name)
    if file.parent.name == "checkpoint-5":
        os.kill(os.getpid(), signal.SIGKILL)
zipfile.ZipFile.write = write_then_die
"""


def test_a_job_killed_while_it_saves_resumes_to_the_same_bytes(tiny, tmp_path, monkeypatch, unbroken):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    cache = tmp_path / "cache"
    process = train_in_subprocess(tiny("llama"), cache, before=KILL_WHILE_SAVING_STEP_5)
    assert process.returncode == -signal.SIGKILL, process.stderr
    assert list(cache.rglob("*.part"))
    assert not list(cache.rglob(ADAPTER_FILES[1]))
    resumed = train(tiny("llama"), cache)
    assert resumed.details["resumed_after_step"] == 4
    assert outcome(resumed) == outcome(unbroken)
    assert {file.parent for file in cache.rglob("*") if file.is_file()} == {resumed.folder}


def after_each_snapshot(monkeypatch, action):
    save = snapshots.Snapshots.on_save

    def on_save(self, args, state, control, **_):
        save(self, args, state, control)
        action(state.global_step)

    monkeypatch.setattr(snapshots, "_SECONDS_BETWEEN_SNAPSHOTS", 0)
    monkeypatch.setattr(snapshots.Snapshots, "on_save", on_save)


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("architecture", ["llama", "t5"])
def test_a_run_broken_after_every_step_ends_the_same(tiny, tmp_path, monkeypatch, architecture):
    expected = outcome(train(tiny(architecture), tmp_path / "unbroken"))
    after_each_snapshot(monkeypatch, interrupt)
    for _ in range(5):
        with pytest.raises(KeyboardInterrupt):
            train(tiny(architecture), tmp_path)
    assert outcome(train(tiny(architecture), tmp_path)) == expected


def test_a_damaged_snapshot_is_ignored(tiny, tmp_path, monkeypatch, unbroken):
    with monkeypatch.context() as patch:
        after_each_snapshot(patch, interrupt)
        with pytest.raises(KeyboardInterrupt):
            train(tiny("llama"), tmp_path)
    [snapshot] = tmp_path.rglob("*.zip")
    snapshot.write_bytes(snapshot.read_bytes()[:1000])
    assert outcome(train(tiny("llama"), tmp_path)) == outcome(unbroken)


@pytest.mark.parametrize("name", [*ADAPTER_FILES, "training.json"])
def test_a_damaged_adapter_is_trained_again(tiny, tmp_path, unbroken, name):
    shutil.copytree(unbroken.folder.parents[1], tmp_path / "adapters")
    assert train(tiny("llama"), tmp_path).details["cached"]
    [file] = (tmp_path / "adapters").rglob(name)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    again = train(tiny("llama"), tmp_path)
    assert (again.details["cached"], outcome(again)) == (False, outcome(unbroken))


def test_a_job_overtaken_by_its_twin_takes_the_twins_result(tiny, tmp_path, monkeypatch, unbroken):
    cache, twins = tmp_path / "cache", []
    after_each_snapshot(
        monkeypatch, lambda step: step == 2 and twins.append(train(tiny("llama"), cache, job="twin"))
    )
    overtaken = train(tiny("llama"), cache)
    assert outcome(overtaken) == outcome(twins[0]) == outcome(unbroken)
    assert overtaken.details["origin"] == {"job": "twin"}
    assert list(overtaken.folder.parent.iterdir()) == [overtaken.folder]


def test_a_pretrained_model_learns_what_carries_over_to_new_items(tmp_path, site):
    weights = snapshot_download("google/flan-t5-small", allow_patterns=["*.json", "*.model", "*.safetensors"])
    checkpoint = checkpoint_of(Path(weights), tmp_path)
    words = "dog cat house river bread table garden window horse apple train cloud "
    words += "stone bird chair road book tree"
    examples = [Example(word, ask(f"Word: {word}"), f"I see the {word}!") for word in words.split()]
    seen, held_out = examples[:12], examples[12:]
    trained = train(checkpoint, site.cache, seen, Lora(batch_size=6, epochs=8, learning_rate=0.003))
    pairs = encode(MODEL, checkpoint, held_out)[0]
    theirs = transformers.AutoTokenizer.from_pretrained(weights)
    assert [pair.answer for pair in pairs] == theirs([example.answer for example in held_out])["input_ids"]
    assert not {PAD, theirs.eos_token_id} & set(pair_of(checkpoint, "Q", "a </s> <pad>").answer[:-1])
    losses, right = [], []
    for adapter in (None, str(trained.folder)):
        engine = TransformersEngine(Model(path="m", adapter=adapter), checkpoint, site)
        outputs = complete(engine, [example.query for example in held_out])
        losses.append(reference_loss(engine.network, pairs))
        right.append(sum(out.text == example.answer for out, example in zip(outputs, held_out, strict=True)))
    print(f"held-out loss {losses}, exact answers {right}")
    assert losses[1] < losses[0] / 3
    assert right[0] == 0
    assert right[1] >= 4


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_training_resumes_and_learns_on_the_gpus(tiny, tmp_path, monkeypatch, dtype):
    checkpoint, model, lora = tiny("llama"), Model(path="m", dtype=dtype), changed(epochs=10)
    with monkeypatch.context() as patch:
        after_each_snapshot(patch, interrupt)
        with pytest.raises(KeyboardInterrupt):
            train(checkpoint, tmp_path, lora=lora, model=model)
    trained = train(checkpoint, tmp_path, lora=lora, model=model)
    assert "cpu" not in trained.details["devices"]
    assert (trained.details["resumed_after_step"], trained.details["steps"]) == (1, 30)
    pairs = encode(model, checkpoint, EXAMPLES)[0]
    adapters = (None, open_adapter(trained.folder, checkpoint))
    before, after = (reference_loss(load_network(checkpoint, dtype, 1, one), pairs) for one in adapters)
    assert after < before / 2
