import msgspec
import pytest

from uie_ros import InputError
from uie_ros.models import mambara, sarm
from uie_ros.training.recipe import RECIPES, SupervisedRecipe, load_recipe, parse_setting

QUICK = "model: edge\nsteps: 60\nbatch: 4\ncrop: 64\nlearning_rate: 3e-3\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **changes):
        (tmp_path / "recipe.yaml").write_text(text, encoding, newline="\r\n")
        return load_recipe(str(tmp_path / "recipe.yaml"), changes)

    return load


@pytest.mark.parametrize("file", sorted(RECIPES.glob("*.yaml")), ids=lambda file: file.stem)
def test_shipped_recipes_load_by_name_as_windows_saves_them_and_as_a_run_records_them(file, load):
    recipe = load_recipe(file.stem)
    assert load(file.read_text(), "utf-8-sig") == load(file.read_text(), "utf-16") == recipe
    assert load(msgspec.yaml.encode(recipe).decode()) == recipe
    assert file.stem.endswith("paper") or not getattr(recipe, "vgg_weight", 0)  # only these download anything


def test_the_paper_recipes_carry_the_published_settings():
    a, b = load_recipe("sarm_paper"), load_recipe("mambara_paper")
    assert (a.config, a.epochs, a.batch, a.learning_rate) == (sarm.SIZES["paper"], 300, 8, 1e-4)
    assert (b.config, b.epochs, b.batch, b.cycle_weight, b.structure_weight) == (mambara.SIZES["paper"], 300, 1, 10, 5)
    assert (b.autoencoder_share * b.epochs, b.autoencoder_batch, b.learning_rate, b.betas[0]) == (150, 8, 2e-4, 0.5)


@pytest.mark.parametrize("tag", ["", "architecture: sarm, "])
def test_a_recipe_without_a_method_is_supervised_and_may_spell_out_its_model(load, tag):
    fields = "thumbnail: 64, patch: 8, widths: [32, 48], blocks: [0, 1], blocks_up: [0], states: 4, expansion: 1"
    recipe = load(QUICK.replace("edge", f"{{{tag}{fields}, stretch: true}}"))
    assert isinstance(recipe, SupervisedRecipe) and recipe.config == sarm.SIZES["edge"]


def test_changes_replace_keys(load):
    assert load(QUICK, **dict([parse_setting("architecture=mambara")])).config == mambara.SIZES["edge"]
    shortened = load_recipe("sarm_paper", {"steps": 5})
    assert (shortened.steps, shortened.epochs) == (5, None)
    for setting, reason in (("seed", "key=value"), ("without=[mamba", "not YAML")):
        with pytest.raises(InputError, match=reason):
            parse_setting(setting)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (QUICK + "seeed: 1", "unknown field `seeed`"),
        (QUICK + "cycle_weight: 1", "unknown field `cycle_weight`"),
        (QUICK + "method: gan", "'gan'.*method"),
        (QUICK + "steps: 5", "`steps` is given twice"),
        (QUICK + "epochs: 5", "either `steps` or `epochs`"),
        (QUICK + "scenes: {clear: 0.7, lamp: 0.7}", "more than 1"),
        (QUICK + "without: [structure]", "takes estimator, adapter, mamba in this method, not structure"),
        (QUICK + "architecture: mambara\nwithout: [estimator]", "do not describe a mambara network.*estimator"),
        (QUICK + "start: sarm\nwithout: [mamba]", "cannot be taken out"),
        (QUICK + "method: mambara\narchitecture: sarm", "only the mambara architecture"),
        (QUICK.replace("edge", "{thumbnail: 64}"), "missing required field `patch`"),
        (QUICK.replace("64", "100"), "multiple of the model's thumbnail"),
        (QUICK.replace("3e-3", "0,003"), "learning_rate"),
        ("", "Expected `object`"),
    ],
)
def test_bad_recipes(load, text, reason):
    with pytest.raises(InputError, match=reason):
        load(text)
