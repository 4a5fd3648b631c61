# One image for nodes and the front door. Build it from the repository's root.
# BUILDER must have the same Python as BASE; deploy/offline-base.sh makes such a pair.
ARG BASE=python:3.11-slim
ARG BUILDER=$BASE

FROM $BUILDER AS libraries
RUN python3 -m venv /opt/pip && python3 -m venv --without-pip /opt/trustmesh
WORKDIR /source
COPY pyproject.toml constraints.txt ./
COPY deploy/requirements.sh deploy/
RUN deploy/requirements.sh >requirements.txt \
 && /opt/pip/bin/pip --python /opt/trustmesh/bin/python install --no-cache-dir \
      --only-binary :all: --constraint constraints.txt --requirement requirements.txt \
 && find /opt/trustmesh -type d -name tests -prune -exec rm -r {} +

FROM libraries AS servers
COPY node node
COPY bootstrap bootstrap
RUN touch README.md \
 && /opt/pip/bin/pip --python /opt/trustmesh/bin/python install --no-cache-dir \
      --no-deps --no-warn-script-location --prefix /servers . \
 && rm /servers/bin/loadgen

FROM $BASE
# busybox gives `wget` for health checks and `ip` for compose-start.sh.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends busybox \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --no-create-home trustmesh \
 && install -d -o trustmesh -g trustmesh -m 700 /data \
 && install -d -m 700 /secret
COPY --from=libraries /opt/trustmesh /opt/trustmesh
COPY --from=servers /servers /opt/trustmesh
COPY deploy/compose-start.sh /usr/local/bin/
ENV PATH=/opt/trustmesh/bin:$PATH TRUSTMESH_LISTEN=0.0.0.0:8080
# With one heap, threads reuse each other's freed memory: a tenth less in all.
ENV OPENBLAS_NUM_THREADS=1 MALLOC_ARENA_MAX=1
# The official base has no bytecode for the standard library; this writes what the servers import.
RUN trustmesh-node --help >/dev/null && trustmesh-bootstrap --help >/dev/null
USER 10001:10001
EXPOSE 8080
CMD ["trustmesh-node", "--data", "/data"]
