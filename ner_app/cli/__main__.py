from ner_app.cli import main

main()
