"""From a table to a calibrated predictor, and its predictions on rows it did not see."""
