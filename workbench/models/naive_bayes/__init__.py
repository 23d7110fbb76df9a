"""Classifiers that apply Bayes' rule: naive Bayes and the Bayes-optimal classifier."""
