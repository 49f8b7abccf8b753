"""Issues warnings under each filter action."""

import warnings


def issue_warning(message, stack_level=1):
    warnings.warn(message, FutureWarning, stacklevel=stack_level)


for action in ["default", "always", "module", "once", "ignore", "error"]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter(action)
        try:
            for _ in range(2):
                issue_warning(action)
                issue_warning(action, 2)
        except FutureWarning as error:
            print("raised", error)
    print(action, [warning.lineno for warning in caught])

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    warnings.filterwarnings("ignore", "ignored", module="__main__")
    issue_warning("ignored warning")
    compile("1 is 1", "snippet.py", "eval")
print([(warning.category.__name__, warning.filename) for warning in caught])
