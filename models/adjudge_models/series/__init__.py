"""Series in time: their steps, their seasons, and the models that continue them."""
