FROM python:3.13-slim

# Missions' commands run in this image too, so add the tools that yours need.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[bedrock,mcp,notify,otel,vertex]" && rm -rf /src

# A new volume takes its owner from the directory that it is mounted on.
RUN useradd --create-home --uid 1000 missionlog && install --directory --owner missionlog --mode 700 /data
USER missionlog
WORKDIR /home/missionlog
ENV MISSIONLOG_HOME=/data

EXPOSE 8470
ENTRYPOINT ["missionlog"]
CMD ["serve", "--host", "0.0.0.0"]
