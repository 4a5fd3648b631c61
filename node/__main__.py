from node.server.main import main

main()
