"""Train a model, or resume its run, and score the test part."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", required=True, help="a config file, or a name such as demo or attn_vgg16_d2"
    )
    parser.add_argument("--workdir", metavar="RUN", help="default: runs/<config name>")
    options.add_plugin(parser)
    options.accept_overrides(parser, "train.epochs=3")
    hosts = parser.add_argument_group("several hosts")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="the first host's address")
    hosts.add_argument("--num-processes", type=int, help="default: from Slurm")
    hosts.add_argument("--process-id", type=int, help="default: from Slurm")


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.config import load_config

    config = load_config(arguments.config, arguments.overrides)

    from cxr_jax.experiment.running import train
    from cxr_jax.reports.summary import opening_lines
    from cxr_jax.training import hosts

    if arguments.coordinator:
        hosts.join(arguments.coordinator, arguments.num_processes, arguments.process_id)
    result = train(config, arguments.workdir)
    if result.metrics:
        print(
            *opening_lines(result.metrics), f"Results: {result.workdir / 'report.html'}", sep="\n"
        )
