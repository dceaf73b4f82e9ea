"""Writes the HTML report of an extraction: fact counts, a subgraph plot and sampled facts."""

import io
import textwrap
from base64 import b64encode
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import networkx
import polars as pl
import seaborn as sns
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from relkeep.experiment.reporting.report import render_template
from relkeep.extraction.writers import build_graph
from relkeep.tables import Table

SAMPLES_PER_RELATION = 3
MAX_SAMPLED_RELATIONS = 40
MAX_PLOTTED_ENTITIES = 24
MAX_PLOTTED_RELATIONS = 10
DISCONNECTED_NODE_DISTANCE = 4  # in edges, for the Kamada-Kawai layout


def write_extraction_report(
    name: str, facts: Table, corpus_statistics: Mapping[str, Any], html_path: Path
) -> None:
    relation_counts = (
        facts.group_by("relation")
        .agg(
            facts=pl.len(),
            mentions=pl.col("evidence").list.len().sum(),
            mean_score=pl.mean("score").round(2),
        )
        .sort("facts", "relation", descending=[True, False])
    )
    relations = relation_counts["relation"].to_list()
    png = io.BytesIO()
    if len(facts):
        with rc_context({"text.parse_math": False}):
            figure = plot_top_degree_subgraph(facts, relations[:MAX_PLOTTED_RELATIONS])
            figure.savefig(png, dpi=130)
    html = render_template(
        "facts.html",
        name=name,
        corpus=corpus_statistics,
        relations=relation_counts,
        samples=list(_sample_facts(facts, relations[:MAX_SAMPLED_RELATIONS])),
        figures={"graph": b64encode(png.getvalue()).decode()},
    )
    html_path.write_text(html, encoding="utf-8")


def plot_top_degree_subgraph(facts: Table, relations: list[str]) -> Figure:
    """Plot the facts of `relations` among the entities of highest degree."""
    graph = build_graph(facts.filter(pl.col("relation").is_in(relations)))
    nodes = _select_top_degree_nodes(graph)
    subgraph = graph.subgraph(nodes)
    distances = {
        node: dict.fromkeys(nodes, DISCONNECTED_NODE_DISTANCE) | dict(path_lengths)
        for node, path_lengths in networkx.shortest_path_length(subgraph.to_undirected())
    }
    positions = networkx.kamada_kawai_layout(subgraph, distances)

    figure = Figure((11, 8), layout="constrained")
    axes = figure.subplots()
    box_style = {"boxstyle": "round,pad=0.3", "facecolor": "#f3f3f3", "edgecolor": "#999"}
    node_labels = {}
    for node, name in subgraph.nodes(data="label"):
        x, y = positions[node]
        text = textwrap.fill(name, 16, max_lines=3)
        node_labels[node] = axes.text(x, y, text, ha="center", va="center", size=9, bbox=box_style)

    relation_colors = dict(zip(relations, sns.color_palette("colorblind"), strict=False))
    legend_colors = {}
    for head, tail in sorted(set(subgraph.edges())):
        for edge_index, edge in enumerate(subgraph[head][tail].values()):
            color = relation_colors.get(edge["relation"], "grey")
            legend_colors[edge["relation"]] = color
            arrow_style = {
                "arrowstyle": "-|>",
                "color": color,
                "lw": 1.6,
                "connectionstyle": f"arc3,rad={0.08 + 0.15 * edge_index}",
                "patchA": node_labels[head].get_bbox_patch(),
                "patchB": node_labels[tail].get_bbox_patch(),
            }
            axes.annotate("", positions[tail], positions[head], arrowprops=arrow_style, zorder=4)
    axes.set(xlim=(-1.2, 1.2), ylim=(-1.15, 1.15))
    axes.set_axis_off()
    handles = [Line2D([], [], color=color, lw=3) for color in legend_colors.values()]
    figure.legend(handles, list(legend_colors), loc="outside lower center", ncols=5, frameon=False)
    return figure


def _select_top_degree_nodes(graph: "networkx.DiGraph[str]") -> list[str]:
    """Greedily add the highest-degree neighbour of the selection, or any node if it has none."""
    selected: list[str] = []
    neighbors: set[str] = set()
    while len(selected) < min(MAX_PLOTTED_ENTITIES, len(graph)):
        candidates = (neighbors - set(selected)) or (set(graph) - set(selected))
        node = max(sorted(candidates), key=graph.degree)
        selected.append(node)
        neighbors |= set(networkx.all_neighbors(graph, node))
    return selected


def _sample_facts(facts: Table, relations: list[str]) -> Iterator[dict[str, Any]]:
    for relation in relations:
        relation_facts = facts.filter(relation=relation)
        sample_size = min(SAMPLES_PER_RELATION, len(relation_facts))
        for fact in relation_facts.sample(sample_size, seed=0).to_dicts():
            yield fact | {"segments": list(_split_at_entities(fact["evidence"][0]))}


def _split_at_entities(evidence: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the segments of the sentence, each with its role: "head", "tail" or ""."""
    sentence = evidence["sentence"]
    sentence_start = evidence["sentence_pos"][0]
    spans = {
        role: [offset - sentence_start for offset in evidence[f"{role}_pos"]]
        for role in ("head", "tail")
    }
    for start, end in pairwise(sorted({0, len(sentence), *spans["head"], *spans["tail"]})):
        roles = [role for role, span in spans.items() if span[0] <= start < span[1]]
        yield sentence[start:end], roles[0] if roles else ""
