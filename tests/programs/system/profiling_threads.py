"""cProfile counts the calls of every thread."""

import cProfile
import pstats
import threading


def compute_square(number):
    return number * number


with cProfile.Profile() as profile:
    for number in range(3):
        thread = threading.Thread(target=compute_square, args=(number,))
        thread.start()
        thread.join()
print([totals[1] for label, totals in pstats.Stats(profile).stats.items() if label[2] == "compute_square"])
print(threading.getprofile())
