from leafedge.cli.main import main

main(prog_name="leafedge")
