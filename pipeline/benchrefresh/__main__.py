from benchrefresh.cli import main

main()
