FROM python:3.13-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/nextspeaker \
    && /opt/nextspeaker/bin/pip install --no-cache-dir -c constraints.txt ".[all]"

FROM python:3.13-slim
COPY --from=build /opt/nextspeaker /opt/nextspeaker
# Kubernetes' runAsNonRoot can check only a number. Existing volumes belong to this one.
RUN useradd --system --uid 999 --create-home --home-dir /data nextspeaker
USER 999
WORKDIR /data
# Beyond loopback the server refuses to start without `auth`, so the image turns keys on.
ENV PATH=/opt/nextspeaker/bin:$PATH \
    NEXTSPEAKER__SERVER__LISTEN=0.0.0.0:50051 \
    NEXTSPEAKER__AUTH__API_KEYS=true
EXPOSE 50051
ENTRYPOINT ["nextspeaker"]
CMD ["serve"]
