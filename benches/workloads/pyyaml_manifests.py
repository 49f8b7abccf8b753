"""Dump, reload and patch deployment manifests with PyYAML's pure-Python dumper and loader."""

import datetime
import zlib

import yaml

SERVICE_COUNT = 470
seed = 67
WORDS = "api cache queue auth billing search mail edge store report yes null 1.10 naïve".split()


def get_random_int(limit):
    global seed
    seed = (seed * 1103515245 + 12345) % 2**31
    return (seed >> 8) % limit


def choose_word():
    return WORDS[get_random_int(len(WORDS))]


def generate_container():
    return {
        "image": f"registry/{choose_word()}:{get_random_int(9)}.{get_random_int(30)}",
        "args": [f"--{choose_word()}={get_random_int(1000)}" for _ in range(get_random_int(4))],
        "env": [{"name": choose_word().upper(), "value": choose_word()} for _ in range(1 + get_random_int(4))],
        "limits": {
            "cpu": get_random_int(16) / 4,
            "memory": f"{64 << get_random_int(6)}Mi",
            "burst": get_random_int(2) == 1,
        },
    }


def generate_manifest(number):
    labels = {"app": f"{choose_word()}-{number}", "tier": choose_word(), "owner": None}
    return {
        "kind": "Deployment",
        "created": datetime.date(2024, 1, 1) + datetime.timedelta(get_random_int(700)),
        "metadata": {"labels": labels, "notes": "\n".join(f"{choose_word()}: {choose_word()}" for _ in range(4))},
        "spec": {
            "replicas": 1 + get_random_int(9),
            "selector": labels,
            "containers": [generate_container(), generate_container()],
        },
    }


def main():
    manifests = [generate_manifest(number) for number in range(SERVICE_COUNT)]
    text = yaml.dump_all(manifests, Dumper=yaml.SafeDumper)
    loaded = list(yaml.load_all(text, Loader=yaml.SafeLoader))
    print("block chars", len(text), "round trip", loaded == manifests)
    for document in loaded:
        document["spec"]["replicas"] *= 2
    patched = yaml.dump_all(loaded, Dumper=yaml.SafeDumper, default_flow_style=None, allow_unicode=True)
    replicas = sum(d["spec"]["replicas"] for d in yaml.load_all(patched, Loader=yaml.SafeLoader))
    print("flow chars", len(patched), "replicas", replicas)
    print("crc32", zlib.crc32((text + patched).encode()))


if __name__ == "__main__":
    main()
