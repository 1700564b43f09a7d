"""Structural mechanics and robotics."""

import numpy as np
from scipy.spatial.transform import Rotation

from acceptance.cases import case

BOARD = np.c_[np.mgrid[0:3, 0:3].reshape(2, -1).T * 0.08 - 0.08, np.zeros(9), np.ones(9)]


def pose_to_matrix(pose):
    T = np.eye(4)
    T[:3, :3] = Rotation.from_rotvec(pose[3:]).as_matrix()
    T[:3, 3] = pose[:3]
    return T


def project(points, intrinsics):
    fx, fy, cx, cy, k1, k2 = intrinsics
    uv = points[:, :2] / points[:, 2:3]
    r2 = np.square(uv).sum(axis=-1, keepdims=True)
    uv *= 1 + k1 * r2 + k2 * r2**2
    return np.column_stack([fx * uv[:, 0] + cx, fy * uv[:, 1] + cy])


def huber(r, delta):
    return np.where(r < delta, 0.5 * r**2, delta * (r - 0.5 * delta))


def draw_hand_eye(r):
    x = np.r_[r.normal(0, 0.04, 6), 0, 0, 0.7, r.normal(0, 0.1, 3)]
    intrinsics = np.array([1.2, 1.2, 0.5, 0.4, -0.2, 0.05]) * r.uniform(0.95, 1.05, 6)
    return x, intrinsics, r.normal(0, 0.08, (5, 6)), r.uniform(0.3, 0.6, (5, 9, 2))


@case(draw_hand_eye, wrt=(0, 1))
def hand_eye_reprojection(x, intrinsics, flange_poses, corners):
    assert x.shape == (12,), "expected flange->camera and base->board poses"
    flange_cam, base_board = map(pose_to_matrix, (x[:6], x[6:]))
    cost, used = 0.0, 0
    for pose, seen in zip(flange_poses, corners):
        cam_board = np.linalg.inv(pose_to_matrix(pose) @ flange_cam) @ base_board
        points = (cam_board @ BOARD.T).T
        visible = points[:, 2] > 0.05
        if not visible.any():
            continue
        miss = np.linalg.norm(project(points[visible], intrinsics) - seen[visible], axis=1)
        cost += huber(miss, 0.15).sum()
        used += np.count_nonzero(visible)
    tilt = np.arccos(np.clip((np.trace(flange_cam[:3, :3]) - 1) / 2, -1, 1))
    return 100 * cost / used + 0.1 * tilt**2
