"""How statistics change over a grid."""
