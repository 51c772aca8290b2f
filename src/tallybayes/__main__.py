from tallybayes.cli.app import main

main()
