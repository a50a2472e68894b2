"""What a learner acts in: mazes, other shipped problems and Gymnasium environments."""
