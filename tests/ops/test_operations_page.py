"""docs/operations.md says what the entries say."""

from docs.generate_operations import PAGE, render


def test_the_page_is_current():
    assert PAGE.read_text() == render(), "run python docs/generate_operations.py"


def test_a_row_has_the_types_by_level_and_those_of_files():
    assert (
        "| CONV_2D | 1 | float32, quantized uint8 (1); float16 (3); quantized int8 (4) "
        "| float16, float32; quantized int8, uint8, int16 |"
    ) in render()
