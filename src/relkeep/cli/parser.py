"""The argument parser. It imports neither Polars nor torch, so that --help is instant."""

from argparse import ArgumentParser, RawTextHelpFormatter
from pathlib import Path

from relkeep.encoders.hub import BERT, MODERN_BERT
from relkeep.methods import DEFAULT_METHOD, METHODS

FORMATS = """records opennre fewrel tacred semeval dygie docred conll04 spert
label-studio doccano prodigy brat csv tsv xlsx parquet
pubtator webanno text markdown html pdf docx"""


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="relkeep", description="Learn relations from a few examples, and keep the old ones."
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_arguments in (
        ("init", "create a directory in which snakemake runs the sample", _add_init_arguments),
        ("convert", "validate a file and print its records", _add_convert_arguments),
        ("learn", "create a model, or add one task to it", _add_learn_arguments),
        ("predict", "print each entity pair's relation, as JSON Lines", _add_predict_arguments),
        ("extract", "print the facts in documents, with their evidence", _add_extract_arguments),
        ("evaluate", "score a model on labelled records", _add_evaluate_arguments),
        ("show", "print a model's relations, example counts and tasks", _add_show_arguments),
        ("forget", "remove examples or a relation from a model", _add_forget_arguments),
        ("rename", "rename a relation, or merge it into an existing one", _add_rename_arguments),
        ("suggest", "print the most informative pairs to label, as CSV", _add_suggest_arguments),
        ("serve", "serve a page for labelling and review, and an HTTP API", _add_serve_arguments),
    ):
        add_arguments(
            subparsers.add_parser(
                name, help=summary, description=summary, formatter_class=RawTextHelpFormatter
            )
        )
    return parser


def _add_init_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("project_directory", type=Path, metavar="DIR")


def _add_convert_arguments(parser: ArgumentParser) -> None:
    _add_input_file(parser)
    _add_flag(parser, "--annotated", "print an export's texts with their entities and links")


def _add_learn_arguments(parser: ArgumentParser) -> None:
    _add_model_directory(parser)
    _add_input_paths(parser, "FILE", required=False)
    parser.add_argument(
        "--descriptions",
        dest="descriptions_path",
        metavar="FILE",
        help="a table of relation and description; for span_pair, enough without a FILE",
    )
    parser.add_argument("--negative", metavar="LABEL", help="the label that means no relation")
    parser.add_argument(
        "--symmetric",
        action="append",
        default=[],
        metavar="NAME",
        help="a relation that holds in both directions; repeatable",
    )
    _add_flag(parser, "--partial", "the annotated texts may have unannotated links")
    _add_flag(parser, "--keep-text", "store the examples' sentences, for show and --explain")

    group = parser.add_argument_group("for a new model")
    method_list = "".join(f"\n  {name}: {summary}" for name, summary in METHODS.items())
    group.add_argument(
        "--method",
        choices=METHODS,
        metavar="METHOD",
        help=f"default: {DEFAULT_METHOD}{method_list}",
    )
    group.add_argument(
        "--encoder",
        help="a hub name, NAME@REVISION or a directory\n"
        f"default: {MODERN_BERT} for span_pair and cloze,\nand otherwise {BERT}",
    )
    group.add_argument("--seed", type=int, help="default: 100")
    group.add_argument(
        "--set",
        dest="assignments",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting of the method, such as optimizer.batch_size=8; repeatable",
    )


def _add_predict_arguments(parser: ArgumentParser) -> None:
    _add_model_directory(parser)
    _add_input_file(parser)
    parser.add_argument("--top", type=int, default=5, metavar="N", help="candidates; default: 5")
    _add_flag(
        parser, "--all-pairs", "for a record with entities, also print the pairs without a relation"
    )
    _add_flag(parser, "--explain", "print the training examples nearest to each pair")
    _add_threshold(parser)
    _add_ner_model(parser)


def _add_extract_arguments(parser: ArgumentParser) -> None:
    _add_model_directory(parser)
    _add_input_paths(parser, "PATH")
    parser.add_argument(
        "-o",
        "--output",
        dest="output_path",
        type=Path,
        metavar="FILE",
        help="a .jsonl, .csv, .parquet, .ttl, .graphml or .html file",
    )
    parser.add_argument(
        "--aliases",
        dest="aliases_path",
        metavar="FILE",
        help="a table with the columns name and alias; it overrides automatic merging",
    )
    parser.add_argument(
        "--no-merge-names",
        dest="merge_names",
        action="store_false",
        help="merge only names that differ in case",
    )
    parser.add_argument(
        "--no-coreference",
        dest="coreference",
        action="store_false",
        help="do not resolve pronouns and descriptions such as 'the company'",
    )
    _add_threshold(parser)
    _add_ner_model(parser)


def _add_evaluate_arguments(parser: ArgumentParser) -> None:
    _add_model_directory(parser)
    _add_input_file(parser)
    _add_threshold(parser)
    _add_json_flag(parser)


def _add_show_arguments(parser: ArgumentParser) -> None:
    _add_model_directory(parser)
    _add_json_flag(parser)


def _add_forget_arguments(parser: ArgumentParser) -> None:
    _add_model_directory(parser)
    _add_input_paths(parser, "FILE", required=False)
    parser.add_argument(
        "--relation",
        dest="relations",
        action="append",
        default=[],
        metavar="NAME",
        help="a relation to remove, with all its examples; repeatable",
    )


def _add_rename_arguments(parser: ArgumentParser) -> None:
    _add_model_directory(parser)
    parser.add_argument("old_name", metavar="OLD")
    parser.add_argument("new_name", metavar="NEW")


def _add_suggest_arguments(parser: ArgumentParser) -> None:
    _add_model_directory(parser)
    _add_input_paths(parser, "PATH")
    _add_ner_model(parser)
    parser.add_argument("-n", "--count", type=int, default=20, metavar="N", help="default: 20")


def _add_serve_arguments(parser: ArgumentParser) -> None:
    _add_model_directory(parser)
    parser.add_argument("--port", type=int, default=8421, metavar="N", help="default: 8421")
    parser.add_argument(
        "--host", default="127.0.0.1", help="default: 127.0.0.1; any other address needs a token"
    )
    parser.add_argument("--encoder", help="for a new model, as in learn")


def _add_model_directory(parser: ArgumentParser) -> None:
    parser.add_argument("model_directory", type=Path, metavar="MODEL", help="the model directory")


def _add_input_file(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE", help="- is standard input")
    _add_format_options(parser)


def _add_input_paths(parser: ArgumentParser, metavar: str, *, required: bool = True) -> None:
    paths = parser.add_argument(
        "paths", nargs="+", default=[], metavar=metavar, help="- is standard input"
    )
    paths.required = required  # with nargs="*", argparse would reject paths that follow an option
    _add_format_options(parser)


def _add_format_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        dest="file_format",
        choices=FORMATS.split(),
        metavar="FORMAT",
        help=f"detected by default; one of\n{FORMATS}",
    )
    parser.add_argument("--encoding", default="utf-8", help="default: utf-8")


def _add_threshold(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="SCORE",
        help="the minimum score of a predicted relation, between 0 and 1",
    )


def _add_ner_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--entities",
        dest="ner_model",
        metavar="MODEL",
        help="a token classifier for entity recognition, as a hub name or a directory",
    )


def _add_json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help="print one JSON object")


def _add_flag(parser: ArgumentParser, name: str, description: str) -> None:
    parser.add_argument(name, action="store_true", help=description)
