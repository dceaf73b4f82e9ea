"""Episodic training, shared by Proto, GNN and BERT-PAIR."""
