FROM python:3.11-slim AS build
RUN python -m venv /opt/dipserve
COPY constraints.txt /source/
# torch is most of the image, so it has a layer that changes to the source do not touch.
RUN /opt/dipserve/bin/pip install --no-cache-dir -c /source/constraints.txt torch
COPY . /source
RUN /opt/dipserve/bin/pip install --no-cache-dir -c /source/constraints.txt /source

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home dipserve && install -d -o dipserve -m 700 /data
COPY --from=build /opt/dipserve /opt/dipserve
ENV PATH=/opt/dipserve/bin:$PATH DIPSERVE_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["dipserve", "serve", "--host", "0.0.0.0"]
