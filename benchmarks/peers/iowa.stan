// The published Iowa population, with non-centred scores in the order a, c, w.
data {
  int people;
  int cards;
  array[people, cards] int choice;
  array[people, cards] real win;
  array[people, cards] real loss;
}
parameters {
  vector[3] centre;
  vector<lower=0, upper=1.5>[3] spread;
  array[people] vector[3] offsets;
}
model {
  centre ~ std_normal();
  for (person in 1:people) {
    vector[3] share = Phi(centre + spread .* offsets[person]);
    real c = 4 * share[2] - 2;
    vector[4] value = rep_vector(0, 4);
    offsets[person] ~ std_normal();
    for (card in 1:cards) {
      int deck = choice[person, card];
      real felt = (1 - share[3]) * win[person, card] + share[3] * loss[person, card];
      if (card > 1) deck ~ categorical_logit(((card - 1) / 10.0) ^ c * value);
      value[deck] += share[1] * (felt - value[deck]);
    }
  }
}
