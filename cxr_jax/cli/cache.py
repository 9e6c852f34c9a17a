"""Show what the cache holds, or clear it."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clear", action="store_true", help="drop all that can be computed again; downloads stay"
    )


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax import cache
    from cxr_jax.files import cache_root

    if arguments.clear:
        cache.clear()
    usage = cache.usage()
    total = sum(used.bytes for used in usage.values())
    print(f"{cache_root()}: {total / 1e6:,.1f} MB of at most {cache.limit() / 1e6:,.0f} MB")
    for kind, used in usage.items():
        if used.entries:
            print(f"  {kind:12}{used.entries:9,} entries{used.bytes / 1e6:11,.1f} MB")
    others = [path for path in sorted(cache_root().glob("*/")) if path.name != cache.ENTRIES]
    for folder in others:
        if size := cache.folder_usage(folder).bytes:
            print(f"Outside the limit, until you delete it: {folder}, {size / 1e6:,.1f} MB")
