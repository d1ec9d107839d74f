// What several pages read of the API's replies. docs/openapi.json has them whole.

/** From the least to the most. */
export const ROLES = ["read-only", "member", "administrator"] as const;
export type Role = (typeof ROLES)[number];

export interface Status {
  ready: boolean;
  problem?: string;
  version: string;
  time: string;
  uptimeSeconds: number;
  clockSynchronized: boolean;
  persistent: boolean;
  rescueShell: boolean;
  memoryPressure: "none" | "pools" | "reclaiming" | "refusing" | "evicting";
  installed: boolean;
  lacks: string[];
  cpus: number;
  memoryTotalMB: number;
  memoryAvailableMB: number;
  diskTotalMB: number;
  diskAvailableMB: number;
  sandboxes: number;
  domain?: string;
  node?: string;
  nodes?: string[];
}

export interface Sandbox {
  sandboxID: string;
  templateID: string;
  alias?: string;
  state: "running" | "paused";
  startedAt: string;
  endAt: string;
  cpuCount: number;
  memoryMB: number;
  diskSizeMB: number;
  metadata?: Record<string, string>;
  volumeMounts?: { name: string; path: string }[];
  /** The rest are not in lists. */
  envdAccessToken?: string;
  trafficAccessToken?: string | null;
  domain?: string;
  lifecycle?: { onTimeout: "kill" | "pause"; autoResume: boolean };
}

export interface Template {
  templateID: string;
  names: string[];
  tags: string[];
  public: boolean;
  buildStatus: string;
  cpuCount: number;
  memoryMB: number;
  diskSizeMB: number;
  updatedAt: string;
}

export interface Snapshot {
  snapshotID: string;
  names: string[];
  createdAt: string;
  storedMB: number;
}

export interface Quota {
  sandboxes: number;
  cpuCount: number;
  memoryMB: number;
  diskMB: number;
  lifetimeSeconds: number;
  diskMBPerSecond: number;
  sandboxDiskMBPerSecond: number;
}

export interface Team {
  teamID: string;
  name: string;
  quota: Quota;
  used: Pick<Quota, "sandboxes" | "cpuCount" | "memoryMB" | "diskMB">;
  pauseOnShutdown: boolean;
  pauseOnPressure: boolean;
  ownTemplates: boolean;
  ownTemplatesMB: number;
}

export interface Key {
  keyID: string;
  name: string;
  teamName: string;
  role: Role;
  createdAt: string;
  expiresAt: string | null;
}

export interface Flow {
  number: number;
  time: string;
  kind: "direct" | "inbound" | "lookup" | "proxied" | "request" | "unrecorded";
  allowed: boolean;
  rule: string;
  sandboxID?: string;
  count?: number;
  protocol?: string;
  host?: string;
  address?: string;
  port?: number;
  type?: string;
  method?: string;
  path?: string;
  secrets?: string;
}
