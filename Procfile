worker: modstream worker
review: modstream review
