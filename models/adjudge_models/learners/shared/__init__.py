"""The models that several learners fit. Learners share code only from here and from `base`."""
