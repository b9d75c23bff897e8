sources += files('book.c', 'facts.c', 'folder.c', 'offer.c', 'serve.c', 'stock.c', 'take.c', 'terms.c')
