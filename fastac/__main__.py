from fastac.cli import main

main()
