worker: modstream worker
trainer: modstream trainer
review: modstream review
