"""These models are Naive Bayes as the textbooks give it: multinomial, Bernoulli, categorical and Gaussian."""
