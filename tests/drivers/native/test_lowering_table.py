from nnexec.drivers.native import job
from nnexec.drivers.native.lowering.table import ROWS_BY_TYPE, Row
from nnexec.drivers.reference.driver import FUNCTIONS


def test_every_row_names_operations_that_exist():
    assert ROWS_BY_TYPE.keys() - FUNCTIONS.keys() == {
        *(job.FAST_ELU, job.REQUANTIZE, job.SILU, job.TABLE, job.GATED, job.MULTIPLY_ADD),
        *(job.ATTENTION, job.ROTARY, job.LAYER_NORMALIZATION),
    }


def test_each_operation_ends_in_its_only_row_without_a_condition():
    always = Row._field_defaults["when"]
    for name, (*earlier, last) in ROWS_BY_TYPE.items():
        conditions = [row.when for row in earlier]
        assert last.when is always, name
        assert len({always, *conditions}) == 1 + len(conditions), name
