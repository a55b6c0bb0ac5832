import copy
import pickle
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from ruleprune import Condition, LimitError, Rule, RulePruneError, RuleSet, redundancy_graph
from ruleprune.logic.redundancy import index as search
from ruleprune.logic.redundancy import overlap as containment
from ruleprune.logic.redundancy import overlap as row_sets
from ruleprune.logic.redundancy import overlap as similarity
from tests.redundancy import cases
from tests.strategies import tables

SHAPES = ["items", "sets", "thresholds", "mixed"]


def edges_by_kind(graph, rules):
    place = {rule: at for at, rule in enumerate(rules.ids.tolist())}
    kinds = ["duplicate", "subsumes", "shadows", "dominates", "covers", "overlaps", "conflicts"]
    found = {kind: np.zeros((len(rules),) * 2, int) for kind in kinds}
    for a, b, kind in graph.edges(data="kind"):
        found[kind][place[a], place[b]] += 1
    return found


def check_against_all_pairs(rules, X, y):
    graph = redundancy_graph(rules, X, y, witnesses="all", similarity=0.6)
    found, rules = edges_by_kind(graph, rules), rules.with_stats(X, y)
    around, alike = cases.generality(rules), cases.by_conclusion(rules, frozenset.__eq__)
    duplicates = around & around.T & alike
    standing = -rules.weights if rules.policy == "best" and len(rules) else np.zeros(len(rules))
    place = np.argsort(np.argsort(standing, kind="stable"))
    earlier = place[:, None] < place
    leading = ~(duplicates & earlier).any(axis=0)
    expected = {
        "duplicate": duplicates & earlier & leading[:, None],
        "subsumes": around & cases.by_conclusion(rules, frozenset.__le__) & ~duplicates,
        "shadows": around & earlier & (rules.policy in ("first", "best")),
        "dominates": cases.dominance(rules) & ~around.T,
    }
    for kind, edges in expected.items():
        assert np.array_equal(found[kind], edges), kind

    fired = rules.covers(X).toarray()
    both = fired.T.astype(float) @ fired
    jaccard = both / np.maximum(rules.covered[:, None] + rules.covered - both, 1)
    covers, near = cases.containment(fired) & alike, jaccard >= 0.6
    others = ~np.eye(len(rules), dtype=bool)
    for kind, edges in ("covers", covers), ("overlaps", near & alike), ("conflicts", near & ~alike):
        assert np.array_equal(found[kind] + found[kind].T, (edges | edges.T) & others), kind
        assert (rules.covered[:, None] >= rules.covered)[found[kind] > 0].all()
    assert not graph.graph["approximate"]
    return found


@given(cases.repetitive_sets(), tables())
def test_every_kind_of_edge_equals_all_pairs(rules, table):
    check_against_all_pairs(rules, *table)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_deep_index_equals_all_pairs_and_bounds_its_witnesses(shape, monkeypatch):
    monkeypatch.setattr(row_sets, "_BATCH_WORDS", 1000)
    monkeypatch.setattr(containment, "_MATCHES_AT_ONCE", 1000)
    rules, X, y = cases.crowded(shape)
    every = check_against_all_pairs(rules, X, y)
    few = edges_by_kind(redundancy_graph(rules, X, y, witnesses=2, similarity=0.6), rules)
    for kind, edges in every.items():
        assert (few[kind] <= edges).all()
        assert np.array_equal(few[kind].sum(axis=0), np.minimum(edges.sum(axis=0), 2))


def test_min_hashes_find_true_neighbours_for_nearly_every_rule(monkeypatch):
    rules, X, _ = cases.crowded("thresholds", n_rows=1000)
    exact = edges_by_kind(redundancy_graph(rules, X, witnesses="all"), rules)
    monkeypatch.setattr(similarity, "MAX_EXACT_PAIRS", 0)
    graph = redundancy_graph(rules, X, witnesses=1)
    assert graph.graph["approximate"]
    for kind in "overlaps", "conflicts":
        found = edges_by_kind(graph, rules)[kind]
        assert (found <= exact[kind]).all()
        assert found.sum() >= 0.9 * exact[kind].any(axis=0).sum() > 100


def test_thousands_of_twins_have_one_edge_of_a_kind_each():
    rules = RuleSet([Rule([Condition("x", ">", 1)], "a", covered=2, support=1)] * 5000)
    kinds = Counter(kind for *_, kind in redundancy_graph(rules, witnesses=1).edges(data="kind"))
    assert kinds == {"duplicate": 4999, "shadows": 4999}


def test_nodes_are_ids_and_survive_graphml(tmp_path):
    name = '<a & "b">\x01'
    listed = [Rule([Condition(name, ">", at)], "$x$", id=10 * at, support=at) for at in (1, 2)]
    nx.write_graphml(redundancy_graph(RuleSet(listed)), tmp_path / "graph.graphml")
    graph = nx.read_graphml(tmp_path / "graph.graphml", int)
    node = {"rule": repr(listed[1]), "conclusion": 'class = "$x$"', "length": 1, "support": 2}
    assert graph.nodes[20] == node
    assert sorted(graph.edges(data="kind")) == [(10, 20, "shadows"), (10, 20, "subsumes")]


@pytest.mark.parametrize(
    "options",
    [
        {"witnesses": 0},
        {"witnesses": "many"},
        {"similarity": 0},
        {"similarity": "high"},
        {"y": [1]},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(RulePruneError, match="witnesses|similarity|table of rows"):
        redundancy_graph(RuleSet([Rule([], 1)]), **options)


def test_too_many_edges_are_refused(monkeypatch):
    monkeypatch.setattr(search, "MAX_PAIRS", 100)
    with pytest.raises(LimitError, match="fewer witnesses"):
        redundancy_graph(RuleSet([Rule([], 1)] * 50), witnesses="all")


@pytest.mark.parametrize(
    "use",
    [
        lambda graph: graph,
        lambda graph: graph.copy(),
        lambda graph: graph.reverse().reverse(),
        lambda graph: graph.subgraph([0, 1]),
        lambda graph: nx.compose(graph, graph),
        lambda graph: nx.relabel_nodes(graph, {}),
        lambda graph: nx.subgraph_view(graph),
        lambda graph: nx.create_empty_copy(graph) and graph,
        lambda graph: pickle.loads(pickle.dumps(graph)),
        lambda graph: type(graph)(graph),
        copy.deepcopy,
        nx.MultiDiGraph,
        nx.freeze,
    ],
)
def test_networkx_takes_a_graph_that_is_not_yet_filled(use):
    graph = redundancy_graph(RuleSet(Rule([Condition("x", ">", at)], "a") for at in (1, 2)))
    assert (len(graph), graph.number_of_nodes(), graph.number_of_edges()) == (2, 2, 2)
    used = use(graph)
    assert used.number_of_edges(0, 1) == 2
    assert sorted(used.edges(data="kind")) == [(0, 1, "shadows"), (0, 1, "subsumes")]
    assert used.graph["policy"] == "first"
