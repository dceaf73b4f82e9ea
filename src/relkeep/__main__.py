from relkeep.cli import main

main()
