# Sallyport with PostgreSQL. Run `sallyport setup` here first, then:
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" >> sallyport.env
#   docker compose --env-file sallyport.env up --detach --build
#
# Put a proxy that ends TLS in front of 127.0.0.1:8080.
name: sallyport

services:
  sallyport:
    build: .
    env_file: sallyport.env
    environment:
      SALLYPORT_LISTEN: 0.0.0.0:8080
      SALLYPORT_DATABASE: postgres://sallyport@postgres/sallyport?sslmode=disable
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?add it to sallyport.env, and pass --env-file sallyport.env}
    ports: ["127.0.0.1:8080:8080"]
    networks: [default, database]
    depends_on:
      postgres: {condition: service_healthy}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 1m
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: sallyport
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      # Over TCP: the server that initializes the volume answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sallyport]
      interval: 2s
      retries: 60
    restart: unless-stopped

networks:
  database: {internal: true}

volumes:
  postgres:
