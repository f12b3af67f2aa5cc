from hmapdev.cli.main import main

main()
