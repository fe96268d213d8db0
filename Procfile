worker: modstream worker
