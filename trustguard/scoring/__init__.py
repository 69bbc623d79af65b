"""Scores, SHAP explanations and reasons in words."""
