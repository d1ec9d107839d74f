// Lines against time.
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";

import { useStore } from "../lib/store.ts";
import { colour, theme } from "../lib/theme.ts";

const HEIGHT = 160;
const SPAN_MIN_S = 120;
const WHOLE = [1, 10, 100, 1000, 10000].flatMap((power) => [power, 2 * power, 5 * power]);
const BINARY = Array.from({ length: 44 }, (_, power) => 2 ** power);

interface Props<T> {
  title: string;
  samples: T[];
  /** In Unix seconds. */
  timeOf: (sample: T) => number;
  series: [label: string, value: (sample: T) => number | undefined][];
  as: (value: number) => string;
  /** The least that the axis reaches. */
  reach?: number;
  isBinary?: boolean;
  /** The samples are events, with nothing between them. */
  isDotted?: boolean;
}

const spanOf = (first = 0, last = 0): [number, number] => [
  Math.min(first, last - SPAN_MIN_S),
  last,
];

function options<T>(props: Props<T>, width: number): uPlot.Options {
  const axis = {
    stroke: colour("muted"),
    font: "11px system-ui, sans-serif",
    grid: { stroke: colour("line"), width: 1 },
    ticks: { show: false },
  };
  const clock = (time: number) =>
    new Date(time * 1000).toLocaleTimeString(undefined, { timeStyle: "short", hourCycle: "h23" });
  return {
    width,
    height: HEIGHT,
    padding: [8, 16, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { range: ({ data: [times] }) => spanOf(times?.[0], times?.[times.length - 1]) },
      y: { range: (_, __, max) => [0, Math.max((max || 0) * 1.1, props.reach ?? 4)] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 70,
        incrs: [60, 120, 300, 600, 900, 1800, 3600],
        values: (_, times) => times.map(clock),
      },
      {
        ...axis,
        size: 60,
        space: 28,
        incrs: props.isBinary ? BINARY : WHOLE,
        values: (_, values) => values.map(props.as),
      },
    ],
    series: [
      { label: "Time", class: "time" },
      ...props.series.map(([label], at): uPlot.Series => {
        const stroke = colour(`series-${at + 1}`);
        return {
          label,
          stroke,
          width: 1.5,
          points: {
            show: ({ data }) => props.isDotted || data[0].length === 1,
            size: 8 - 3 * at,
            fill: stroke,
          },
          ...(props.isDotted ? { paths: () => null } : { fill: `${stroke}1c` }),
          // Away from the pointer, the legend gives the latest.
          value: (plot, value, series, index) => {
            const shown =
              index === null
                ? (plot.data[series] as unknown[] | undefined)?.findLast((each) => each !== null)
                : value;
            return typeof shown === "number" ? props.as(shown) : "–";
          },
        };
      }),
    ],
  };
}

export function Chart<T>(props: Props<T>) {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const shade = useStore(theme);

  useEffect(() => {
    const element = holder.current!;
    const made = (plot.current = new uPlot(options(props, element.clientWidth), [], element));
    const sizes = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    sizes.observe(element);
    return () => {
      sizes.disconnect();
      made.destroy();
    };
  }, [shade]);

  useEffect(() => {
    const { samples, timeOf, series } = props;
    const values = series.map(([, value]) => samples.map((sample) => value(sample) ?? null));
    plot.current?.setData([samples.map(timeOf), ...values]);
  }, [shade, props.samples]);

  return (
    <section class="card chart" aria-label={`Chart: ${props.title}`}>
      <h2>{props.title}</h2>
      <div ref={holder} />
    </section>
  );
}
