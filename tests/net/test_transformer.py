"""Frozen transformers and their tokeniser, against Hugging Face's transformers."""

import json
import random
import shutil
import unicodedata

import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
safetensors = pytest.importorskip("safetensors.torch")
hub = pytest.importorskip("huggingface_hub")

MINILM, DINOV2 = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
TEXTS = [
    "",
    " \t\r\n",
    "The pump's bearing (no. 7) failed at 3:45 p.m.; it cost $1,200+VAT!",
    "Naïve café, Ångström, Straße, İstanbul, Œuvre, ǅungla, ﬁn, e\u0301te\u0301",
    "Tiếng Việt có nhiều dấu",
    "今天天气很好。東京タワーへ行きました、ｶﾀｶﾅ ＡＢＣ 豈",
    "Съешь же ещё этих мягких французских булок, Йошкар-Ола",
    "ΟΔΥΣΣΕΥΣ και η Πηνελόπη\u037e",
    "اَلسَّلَامُ عَلَيْكُمْ، كيف حالك؟ שָׁלוֹם",
    "안녕하세요, 한국어 문장입니다",
    "नमस्ते दुनिया। สวัสดีครับ தமிழ்",
    "good👍🏽 👨\u200d👩\u200d👧 ❤\ufe0f 🇫🇷 ™ ½ x²",
    "\ufeffa\x01b\x0bc\x0cd\x1fe\x7ff\x85g\xadh\u200bi\ufffdj\ue000k\u2028l\xa0m\u3000n",
    "“quoted” – dashed — dotted… it’s",
    "a" * 100 + " " + "a" * 101 + " " + "é" * 100 + " " + "e\u0301" * 101 + " " + "z" * 5000,
    "pneumonoultramicroscopicsilicovolcanoconiosis ##ing #1",
    "[CLS] a[SEP]b [MASK][PAD] [UNK] [mask] [unused1] [SEP [[SEP]] [SE\u200bP]",
    "unaffordable " * 200,
]
SMALL = {"hidden_size": 72, "num_hidden_layers": 2, "num_attention_heads": 3}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefgh", "##a", "##b", "ab"]
MODULES = [{"type": f"models.{name}"} for name in ("Transformer", "Pooling", "Normalize", "Dense")]


def published(name):
    try:
        return hub.snapshot_download(name, allow_patterns=["*.json", "vocab.txt", "model.safet*"])
    except OSError as error:
        pytest.skip(f"{name} cannot be fetched: {error}")


def write(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(content))


@pytest.fixture
def run(tool, tmp_path):
    """Runs fewfit on texts, or on images that are [count][height][width][channels]."""

    def run_on(mode, folder, samples, *settings, **options):
        if isinstance(samples, list):
            sides, data = (0, 0), "".join(text + "\0" for text in samples).encode()
        else:
            sides, data = samples.shape[1:3], samples.astype(np.float32).tobytes()
        (tmp_path / "input").write_bytes(data)
        done = tool(
            "run_transformer", mode, folder, tmp_path / "input", *sides, *settings, **options
        )
        lines = done.stdout.splitlines()
        if mode == "tokens":
            return done.stderr or [list(map(int, line.split())) for line in lines]
        return done.stderr or np.loadtxt(lines, ndmin=2)

    return run_on


def worst_error(got, want):
    assert got.shape == want.shape
    return np.max(np.linalg.norm(got - want, axis=1) / np.linalg.norm(want, axis=1))


def tokens_of(folder, texts, most):
    tokeniser = transformers.AutoTokenizer.from_pretrained(folder)
    return tokeniser(texts, truncation=True, max_length=most).input_ids


@torch.no_grad()
def text_states(model, tokens):
    return [model(torch.tensor([ids])).last_hidden_state[0].numpy() for ids in tokens]


def unit(rows):
    return np.array([row / np.linalg.norm(row) for row in rows])


@torch.no_grad()
def image_features(model, images, **options):
    pixels = torch.tensor(images, dtype=torch.float32).permute(0, 3, 1, 2)
    states = model(pixels, **options).last_hidden_state.numpy()
    return np.hstack([states[:, 0], states[:, 1:].mean(axis=1)])


@torch.no_grad()
def random_model(folder, name, **config):
    """Every gain, bias and scale is random, so that none can be left out unnoticed."""
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**SMALL, **config)).eval()
    for parameter in model.parameters():
        parameter += torch.randn_like(parameter) * (0.3 if parameter.ndim == 1 else 0.1)
    model.save_pretrained(folder)
    return model.base_model


@pytest.fixture
def bert(tmp_path):
    folder = tmp_path / "bert"
    config = {"vocab_size": len(WORDS), "intermediate_size": 100, "max_position_embeddings": 40}
    model = random_model(folder, "BertForMaskedLM", **config)
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    return folder, model


def babble(count):
    draw = random.Random(0)
    words = ["a", "ab", "hab", "cba", "z", "G"]
    return [" ".join(draw.choices(words, k=draw.randrange(30))) for _ in range(count)]


def test_minilm_gives_the_tokens_and_features_of_transformers(run):
    folder = published(MINILM)
    tokens = tokens_of(folder, TEXTS, 256)
    assert run("tokens", folder, TEXTS) == tokens
    states = text_states(transformers.AutoModel.from_pretrained(folder), tokens)
    want = unit(state.mean(axis=0) for state in states)
    assert worst_error(run("reloaded", folder, TEXTS), want) < 1e-3


def test_dinov2_gives_the_features_of_transformers(run):
    folder = published(DINOV2)
    # Flat and faint pictures suffer most from rounding.
    images = np.random.default_rng(0).uniform(0, 1, (3, 224, 224, 3))
    images[1] = 1 - images[1] / 50
    images[2] = 0
    images[2, 100:110, 40:180] = 1
    images = (images - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    want = image_features(transformers.AutoModel.from_pretrained(folder), images)
    assert worst_error(run("reloaded", folder, images), want) < 5e-4


@pytest.mark.parametrize(
    "switches",
    [
        {},
        {"do_lower_case": False},
        {"strip_accents": False, "tokenize_chinese_chars": False},
    ],
)
def test_every_character_is_treated_as_transformers_treats_it(run, tmp_path, switches):
    # With a piece for each character, no difference can hide in [UNK].
    known = [chr(c) for c in range(1, 0x20000) if unicodedata.category(chr(c)) not in ("Cn", "Cs")]
    plain = [c for c in known if unicodedata.category(c) in ("Lo", "So", "Co")]
    letters = sorted(set(known) - set(plain) - {"\U00011938"} | set(plain[::40]))
    texts = ["A" + " a".join(letters[i : i + 50]) + "b" for i in range(0, len(letters), 50)]
    texts += [*TEXTS, "a\u302e\u1b44 a\u302e\u034f\u1b44 a\u302e\u0301\u1b44 a\U0002b820\U0002b920"]
    whole = "".join(texts)
    pieces = sorted(c for c in set(whole + unicodedata.normalize("NFD", whole)) if not c.isspace())
    words = [*WORDS[:5], *pieces, *("##" + c for c in pieces)]
    (tmp_path / "vocab.txt").write_text("\n".join(words), encoding="utf-8")
    write(tmp_path, "config.json", {"model_type": "bert"})
    write(tmp_path, "tokenizer_config.json", switches)
    assert run("tokens", tmp_path, texts) == tokens_of(tmp_path, texts, 512)


def test_a_vocabulary_saved_on_windows_gives_the_same_tokens(run, bert):
    folder, _ = bert
    want = tokens_of(folder, babble(9), 40)
    (folder / "vocab.txt").write_text("\r\n".join(WORDS), encoding="utf-8-sig")
    assert run("tokens", folder, babble(9)) == want


@pytest.mark.parametrize(
    ("name", "config", "sides"),
    [
        ("Dinov2Model", {"mlp_ratio": 2}, (20, 44)),
        ("Dinov2ForImageClassification", {"qkv_bias": False, "num_channels": 1}, (28, 28)),
        ("ViTForImageClassification", {"intermediate_size": 130}, (28, 28)),
        ("ViTModel", {"intermediate_size": 64}, (4, 36)),
    ],
)
def test_image_models_follow_their_config(run, tmp_path, name, config, sides):
    model = random_model(tmp_path, name, image_size=28, patch_size=4, **config)
    images = np.random.default_rng(0).normal(size=(7, *sides, model.config.num_channels))
    options = {"interpolate_pos_encoding": True} if "ViT" in name else {}
    want = image_features(model, images, **options)
    for device in ("cpu", "generic", "reference"):
        assert worst_error(run("reloaded", tmp_path, images, "device", device), want) < 3e-4


def test_text_models_follow_their_sentence_files(run, bert):
    folder, model = bert
    texts = babble(20)
    states = text_states(model, tokens_of(folder, texts, 40))
    want = np.array([state.mean(axis=0) for state in states])
    for device in ("cpu", "generic", "reference"):
        assert worst_error(run("reloaded", folder, texts, "device", device), want) < 3e-4

    write(folder, "modules.json", MODULES[:3])
    write(folder, "1_Pooling/config.json", {"pooling_mode_cls_token": True})
    write(folder, "sentence_bert_config.json", {"max_seq_length": 9})
    want = unit(state[0] for state in text_states(model, tokens_of(folder, texts, 9)))
    assert worst_error(run("reloaded", folder, texts), want) < 3e-4


def test_features_depend_on_neither_the_other_samples_nor_the_threads(run, bert, tmp_path):
    random_model(tmp_path / "vit", "Dinov2Model", image_size=28, patch_size=4)
    images = np.random.default_rng(0).normal(size=(13, 28, 28, 3))
    for folder, samples in (bert[0], babble(60)), (tmp_path / "vit", images):
        want = run("features", folder, samples, "threads", 1)
        assert np.array_equal(run("features", folder, samples[::-1], "threads", 3), want[::-1])
        assert np.array_equal(run("features", folder, samples[5:6], "threads", 3), want[5:6])
        assert np.array_equal(run("reloaded", folder, samples[2:], "threads", 40), want[2:])


def test_what_fewfit_cannot_compute_is_refused_by_name(run, bert, tmp_path):
    config = json.loads((bert[0] / "config.json").read_text())
    changes = [
        ({"model_type": "mpnet"}, "'mpnet'"),
        ({"model_type": "dinov2_with_registers"}, "'dinov2_with_registers'"),
        ({"model_type": "dinov2", "use_swiglu_ffn": True}, "SwiGLU"),
        ({"position_embedding_type": "relative_key"}, "'relative_key'"),
        ({"hidden_act": "gelu_new"}, "'gelu_new'"),
        ({"is_decoder": True}, "decoder"),
        ({"auto_map": {"AutoModel": "own.Model"}}, "code of its own"),
        ({"hidden_size": 2**62}, "width is"),
        ({"hidden_size": -72}, "hidden_size"),
        ({"num_attention_heads": 5}, "5 attention heads"),
        ({"layer_norm_eps": "small"}, "layer_norm_eps"),
        ({"num_hidden_layers": 3}, "layer.2.attention.self.query.weight' is missing"),
        ({"intermediate_size": 101}, "has size 100, where config.json implies 101"),
        ({"max_position_embeddings": 41}, "40 position embeddings"),
    ]
    cases = [({"config.json": config | change}, message) for change, message in changes]
    added = {"added_tokens_decoder": {"16": {"content": "pump", "normalized": True}}}
    pooling = {"modules.json": MODULES[:2], "1_Pooling/config.json": {"pooling_mode": "max"}}
    cases += [
        ({"tokenizer.json": {"model": {"type": "Unigram"}}}, "'Unigram'"),
        ({"tokenizer_config.json": {"tokenizer_class": "BertJapaneseTokenizer"}}, "Japanese"),
        ({"tokenizer_config.json": {"cls_token": "<s>"}}, "lacks the token '<s>'"),
        ({"tokenizer_config.json": added}, "'pump'"),
        ({"modules.json": MODULES}, "'models.Dense'"),
        ({"modules.json": MODULES[:2]}, "1_Pooling"),
        (pooling, "pooling by max"),
    ]
    for number, (files, message) in enumerate(cases):
        folder = shutil.copytree(bert[0], tmp_path / str(number))
        for name, content in files.items():
            write(folder, name, content)
        assert message in run("features", folder, ["a"], status=1)


def test_weights_and_tokens_that_do_not_fit_are_refused(run, bert):
    folder, _ = bert
    (folder / "vocab.txt").write_text("\n".join([*WORDS, "z"]))
    assert "token 16 is not among" in run("features", folder, ["z"], status=1)
    weights = safetensors.load((folder / "model.safetensors").read_bytes())
    weights["bert.encoder.layer.1.output.dense.weight"][70, 99] = float("nan")
    safetensors.save_file(weights, folder / "model.safetensors")
    assert "not numbers" in run("features", folder, ["a"], status=1)
