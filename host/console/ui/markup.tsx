// A guest's HTML or SVG, in a frame that has no origin, no network and no scripts of the guest's.
import { useEffect, useRef, useState } from "preact/hooks";

const HEIGHT_MAX = 640;

function Frame({ title, markup }: { title: string; markup: string }) {
  const frame = useRef<HTMLIFrameElement>(null);
  const [height, setHeight] = useState(60);

  useEffect(() => {
    const resize = ({ source, data }: MessageEvent<unknown>) => {
      if (source !== frame.current?.contentWindow || typeof data !== "number") return;
      setHeight(Math.min(data + 2, HEIGHT_MAX));
    };
    addEventListener("message", resize);
    return () => removeEventListener("message", resize);
  }, []);

  return (
    <iframe
      ref={frame}
      title={title}
      src="frame.html"
      sandbox="allow-scripts"
      height={height}
      onLoad={() => frame.current?.contentWindow?.postMessage(markup, "*")}
    />
  );
}

export const Markup = (props: { title: string; markup: string }) => (
  <Frame key={props.markup} {...props} />
);
