from nextspeaker_service.cli.app import main

main()
