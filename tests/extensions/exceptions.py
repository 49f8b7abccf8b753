import sample
from checks import assert_equal, assert_raises, run_repeatedly


def list_function_names(error):
    names, traceback = [], error.__traceback__
    while traceback:
        names.append(traceback.tb_frame.f_code.co_name)
        traceback = traceback.tb_next
    return names


def raise_inner():
    sample.raise_error([1])


def call_through_c():
    sample.call_function(raise_inner)


def raise_in_handler():
    try:
        raise KeyError("first")
    except KeyError:
        sample.raise_error(2)


def recurse_through_c():
    sample.call_function(recurse_through_c)


@run_repeatedly
def check_exceptions(index):
    error = assert_raises(ValueError, "invalid value [1]", call_through_c)
    assert_equal(list_function_names(error), ["assert_raises", "call_through_c", "raise_inner"])
    assert_equal(list_function_names(sample.catch_exception(call_through_c)), ["call_through_c", "raise_inner"])
    assert_equal(assert_raises(ValueError, "2", raise_in_handler).__context__.args, ("first",))
    assert_raises(SystemError, "without", sample.return_null)


assert_raises(RecursionError, "", recurse_through_c)
