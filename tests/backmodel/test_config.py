import pytest

from backmodel.config import Settings, parse_assignments
from backmodel.errors import SettingsError


def test_typed_values_sit_on_top_of_their_preset():
    settings = Settings.of(
        parse_assignments(["preset=paper", "lambda = 0.5", "bi_attention=false"])
    )
    assert (settings.lambda_, settings.bi_attention, settings.learning_rate) == (0.5, False, 0.1)
    assert Settings.of(settings.as_dict()) == settings


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("lamda=1", "Did you mean 'lambda'"),
        ("ways=1", "ways='1'.*greater than or equal to 2"),
        ("gamma=nan", "finite"),
        ("steps", "write KEY=VALUE"),
    ],
)
def test_a_bad_setting_says_what_to_write(assignment, message):
    with pytest.raises(SettingsError, match=message):
        Settings.of(parse_assignments([assignment]))
