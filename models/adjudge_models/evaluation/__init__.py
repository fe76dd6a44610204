"""How good a model is: splits, measures, intervals and calibration."""
